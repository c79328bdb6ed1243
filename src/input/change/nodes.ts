// The nodes that a proposed command is for.
import {orMeant} from '../../dumps/change/change.ts';
import {Unreadable} from '../../dumps/rules/steps.ts';
import type {Cluster} from '../../model/cluster.ts';
import type {NodeState} from '../../model/node.ts';
import type {Step} from './script.ts';

type Nodes = Cluster['nodes'];

const MOST_LISTED = 8;

const listed = (nodes: Nodes): string =>
  [...nodes.keys()].slice(0, MOST_LISTED).join(', ') + (nodes.size > MOST_LISTED ? ', …' : '');

const shortName = (name: string): string => (/^[\d.]+$/.test(name) ? name : name.split('.')[0]);

/** By its name, with or without a domain, or by an address, as ssh is given one. */
function find(nodes: Nodes, name: string): NodeState | undefined {
  const fits = (node: NodeState): boolean =>
    shortName(node.name) === shortName(name) ||
    [...node.interfaces.values()].some(({addresses}) => addresses.some(({prefix}) => prefix.address === name));
  const [only, second] = nodes.has(name) ? [nodes.get(name)] : [...nodes.values()].filter(fits);
  return second ? undefined : only;
}

function named(nodes: Nodes, name: string): NodeState[] {
  const node = find(nodes, name);
  if (node) return [node];
  if (name === 'all' || name === '*') return [...nodes.values()].filter(each => each.name === each.host);
  throw new Unreadable(`there is no node ${name}${orMeant(name, nodes.keys()) || `; there are ${listed(nodes)}`}`);
}

export function nodesFor({target, label, host}: Step, nodes: Nodes): NodeState[] {
  if (target) {
    const qualified = `${target.on ?? label ?? host}:${target.name}`;
    return named(nodes, nodes.has(qualified) ? qualified : target.name);
  }
  // A lone dump is named after its folder, if at all, so a prompt need not agree with it.
  if (host && (nodes.size > 1 ? !label || find(nodes, host) : false)) return named(nodes, host);
  if (label) return [...new Set(label.split(/, ?/).flatMap(name => named(nodes, name)))];
  if (nodes.size === 1) return [...nodes.values()];
  const [first] = nodes.keys();
  throw new Unreadable(
    `put its node in front, as in "${first}: …", or "all: …" for every node; there are ${listed(nodes)}`,
  );
}
