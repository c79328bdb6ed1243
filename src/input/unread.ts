import {FAMILIES} from '../base/address.ts';
import {groupBy} from '../base/maps.ts';
import type {NodeState} from '../model/node.ts';
import type {Ruleset} from '../model/rule.ts';
import type {Failure, ManifestNamespace} from './manifest.ts';

type Unread = NonNullable<Ruleset['unread']>[number];

/**
 * The rules that a failed command would have printed. Plain `iptables-save` is run only where no tool names its back
 * end, as on nodes from before iptables-nft. That it is not installed hides nothing: both back ends have their own check.
 */
function rulesOf(command: string): Unread[] {
  if (/^nft\b/.test(command)) return FAMILIES.map(family => ({backend: 'nftables', family}));
  const [isSave, six, nft] = /^ip(6?)tables-(?:(nft)-save|legacy-save|save )/.exec(command) ?? [];
  return isSave ? [{backend: nft ? 'iptables-nft' : 'iptables-legacy', family: six ? 6 : 4}] : [];
}

/**
 * Keeps the dumps that a node did give from passing for all that it has. Most kinds of state are unknown as long as no
 * dump shows them; these are the ones that another dump can vouch for.
 */
export function markUnread(node: NodeState, failures: readonly Failure[]): void {
  const failed = failures.flatMap(({command}) => rulesOf(command));
  const all = [...(node.rules.unread ?? []), ...failed.filter(rules => !isShown(node.rules, rules))];
  const unread = [...new Map(all.map(rules => [`${rules.backend} ${rules.family}`, rules])).values()];
  const completeFamilies = node.rules.completeFamilies.filter(family => unread.every(rules => rules.family !== family));
  if (unread.length > 0) node.rules = {...node.rules, unread, completeFamilies};
  if (!node.ipvs && failures.some(({command}) => command.startsWith('ipvsadm'))) node.ipvsPartial = true;
}

/** Without those that only repeat one of the same host, as a missing tool does in each of its namespaces. */
export function newsAmong(failures: readonly Failure[], namespaces: readonly ManifestNamespace[]): Failure[] {
  const hosts = new Map<string | undefined, string>(namespaces.map(({node, host}) => [node, host]));
  const alike = groupBy(failures, ({node, command, message}) => `${hosts.get(node) ?? node}\n${command}\n${message}`);
  return [...alike.values()].map(([first]) => first);
}

/** The user has added the dump since. */
const isShown = ({tables}: Ruleset, {backend, family}: Unread): boolean =>
  tables.some(table => table.backend === backend && table.whole && table.families.includes(family));
