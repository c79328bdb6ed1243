// kubectl describe of Services, pods and nodes.
import type {Place} from '../../base/problem.ts';
import type {Hidden} from '../../model/cluster.ts';
import type {Json} from '../json.ts';
import {type Abridged, isCutShort, type KubeDialect, listOf, pairsOf, subsetsOf} from './kube-dialect.ts';

/** A key is as printed, with one space before it if it is indented. `more` has the indented lines below a key that is not. */
type Field = {readonly key: string; readonly text: string; readonly more: string[]};

class Block {
  readonly fields: Field[] = [];

  constructor(readonly place: Place) {}

  all(wanted: string): string[] {
    return this.fields.filter(({key}) => key === wanted).map(({text}) => text);
  }

  get(wanted: string): string | undefined {
    return this.all(wanted)[0];
  }

  get metadata(): Json {
    const pairs = (wanted: string) =>
      pairsOf(this.fields.flatMap(({key, text, more}) => (key === wanted ? [text, ...more] : [])));
    return {
      name: this.get('Name'),
      namespace: this.get('Namespace'),
      labels: pairs('Labels'),
      annotations: pairs('Annotations'),
      deletionTimestamp: this.get('Status')?.startsWith('Terminating'),
    };
  }
}

export const kubeDescribe: KubeDialect = {
  name: 'kubectl describe',
  claims: /^Name:(?:\s\s|\t)\s*\S+$/,
  holds: /^(?:\s|[A-Z][A-Za-z -]+:)/,
  read({file, firstLine, lines}) {
    const blocks: Block[] = [];
    let heading: Field | undefined;
    for (const [index, line] of lines.entries()) {
      const [, indent, key, text] = /^(\s*)([A-Za-z][\w./ -]{0,80}):(.*)/.exec(line) ?? [];
      if (key === 'Name' && !indent) blocks.push(new Block({file, line: firstLine + index}));
      if (/^\s/.test(line)) heading?.more.push(line.trim());
      if (!key) continue;
      const field = {key: indent ? ` ${key}` : key, text: text.trim(), more: []};
      blocks.at(-1)?.fields.push(field);
      if (!indent) heading = field;
    }
    return blocks.flatMap(block => objectsOf(block).map(object => ({...object, place: block.place})));
  },
};

function objectsOf(block: Block): Abridged[] {
  if (block.get('Node') !== undefined) return [{value: podOf(block), hidden: []}];
  if (block.get(' InternalIP') !== undefined) return [{value: nodeOf(block), hidden: []}];
  return block.get('Type') === undefined || block.get('IP') === undefined ? [] : serviceOf(block);
}

function podOf(block: Block): Json {
  const [nodeName, hostIp] = block.get('Node')?.split('/') ?? [];
  const podIPs = [...new Set([...block.all('IP'), ...block.all(' IP')])].map(ip => ({ip}));
  const spec = {nodeName: hostIp && nodeName, hostNetwork: hostIp === block.get('IP')};
  return {kind: 'Pod', metadata: block.metadata, spec, status: {phase: block.get('Status'), podIPs}};
}

function nodeOf(block: Block): Json {
  const addresses = [...block.all(' InternalIP'), ...block.all(' ExternalIP')].map(address => ({address}));
  const podCIDRs = listOf(block.get('PodCIDRs') ?? block.get('PodCIDR'));
  return {kind: 'Node', metadata: block.metadata, spec: {podCIDRs}, status: {addresses}};
}

function serviceOf(block: Block): Abridged[] {
  const {metadata} = block;
  const ports: {name: string; port?: string; protocol?: string; nodePort?: string}[] = [];
  const subsets: object[] = [];
  for (const {key, text} of block.fields) {
    const [, name = '', port, protocol] = /^(?:(\S+)\s+)?(\d+)\/(\w+)$/.exec(text) ?? [];
    if (key === 'Port') ports.push({name: name.startsWith('<') ? '' : name, port, protocol});
    const last = ports.at(-1);
    if (last && key === 'NodePort') last.nodePort = port;
    if (last && key === 'Endpoints') subsets.push(...subsetsOf(text, last));
  }
  const spec = {
    type: block.get('Type'),
    clusterIPs: [...new Set([...listOf(block.get('IP')), ...listOf(block.get('IPs'))])],
    externalIPs: listOf(block.get('External IPs')),
    loadBalancerSourceRanges: listOf(block.get('LoadBalancer Source Ranges')),
    externalTrafficPolicy: block.get('External Traffic Policy'),
    internalTrafficPolicy: block.get('Internal Traffic Policy'),
    trafficDistribution: block.get('Traffic Distribution'),
    healthCheckNodePort: block.get('HealthCheck NodePort'),
    sessionAffinity: block.get('Session Affinity'),
    selector: block.get('Selector') === '<none>' ? undefined : {},
    ports,
  };
  const ingress = listOf(block.get('LoadBalancer Ingress')).map(text => ({
    ip: text.split(' ')[0],
    ipMode: /\((\w+)\)/.exec(text)?.[1],
  }));
  // Each version of kubectl prints more, and a paste may end early.
  const ended = block.get('Events') !== undefined;
  const shown: Partial<Record<Hidden, unknown>> = {
    labels: block.get('Labels'),
    ipMode: ingress.some(({ipMode}) => ipMode),
    externalPolicy: spec.externalTrafficPolicy ?? ended,
    internalPolicy: spec.internalTrafficPolicy,
    sourceRanges: spec.loadBalancerSourceRanges.length > 0 || ended,
    affinity: spec.sessionAffinity === 'None',
    healthCheckPort: spec.healthCheckNodePort ?? ended,
    prefersNear: spec.trafficDistribution,
  };
  const listed = block.all('Endpoints');
  const hidden = (Object.keys(shown) as Hidden[]).filter(field => !shown[field]);
  const cut = listed.length < ports.length || listed.some(isCutShort);
  return [
    {value: {kind: 'Service', metadata, spec, status: {loadBalancer: {ingress}}}, hidden},
    {value: {kind: 'Endpoints', metadata, subsets}, cut, hidden: ['nodes', 'labels']},
  ];
}
