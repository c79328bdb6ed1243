// kubectl describe of Services, pods and nodes.
import type {Place} from '../../base/place.ts';
import type {Json} from '../json.ts';
import {isCutShort, type KubeDialect, listOf, subsetsOf} from './kube-dialect.ts';
import type {KubeItem} from './objects.ts';

/** A key is as printed, with one space before it if it is indented. */
type Field = {readonly key: string; readonly text: string};

export const kubeDescribe: KubeDialect = {
  name: 'kubectl describe',
  claims: /^Name:(?:\s\s|\t)\s*\S+$/,
  holds: /^(?:\s|[A-Z][A-Za-z -]+:)/,
  read({file, firstLine, lines}) {
    const blocks: {place: Place; fields: Field[]}[] = [];
    for (const [index, line] of lines.entries()) {
      const [, indent, key, text] = /^(\s*)([A-Za-z][\w./ -]{0,80}):(.*)/.exec(line) ?? [];
      if (key === 'Name' && !indent) blocks.push({place: {file, line: firstLine + index}, fields: []});
      if (key) blocks.at(-1)?.fields.push({key: indent ? ` ${key}` : key, text: text.trim()});
    }
    return blocks.flatMap(({place, fields}): KubeItem[] =>
      objectsOfBlock(fields).map(value => ({value: {...value, abridged: true}, place})),
    );
  },
};

function objectsOfBlock(fields: readonly Field[]): Json[] {
  const all = (wanted: string): string[] => fields.filter(({key}) => key === wanted).map(({text}) => text);
  const get = (wanted: string): string | undefined => all(wanted)[0];
  const metadata = {name: get('Name'), namespace: get('Namespace')};
  if (get('Node') !== undefined) {
    const [nodeName, hostIp] = get('Node')?.split('/') ?? [];
    const podIPs = [...new Set([...all('IP'), ...all(' IP')])].map(ip => ({ip}));
    const spec = {nodeName: hostIp && nodeName, hostNetwork: hostIp === get('IP')};
    return [{kind: 'Pod', metadata, spec, status: {phase: get('Status'), podIPs}}];
  }
  if (get(' InternalIP') !== undefined) {
    const annotations = Object.fromEntries(fields.map(({key, text}) => [key.trim(), text]));
    const addresses = [...all(' InternalIP'), ...all(' ExternalIP')].map(address => ({address}));
    const podCIDRs = listOf(get('PodCIDRs') ?? get('PodCIDR'));
    return [{kind: 'Node', metadata: {...metadata, annotations}, spec: {podCIDRs}, status: {addresses}}];
  }
  if (get('Type') === undefined || get('IP') === undefined) return [];
  const ports: {name: string; port?: string; protocol?: string; nodePort?: string}[] = [];
  const subsets: object[] = [];
  for (const {key, text} of fields) {
    const [, name = '', port, protocol] = /^(?:(\S+)\s+)?(\d+)\/(\w+)$/.exec(text) ?? [];
    if (key === 'Port') ports.push({name: name.startsWith('<') ? '' : name, port, protocol});
    const last = ports.at(-1);
    if (last && key === 'NodePort') last.nodePort = port;
    if (last && key === 'Endpoints') subsets.push(...subsetsOf(text, last));
  }
  const spec = {
    type: get('Type'),
    clusterIPs: listOf(get('IPs') ?? get('IP')),
    externalIPs: listOf(get('External IPs')),
    loadBalancerSourceRanges: listOf(get('LoadBalancer Source Ranges')),
    externalTrafficPolicy: get('External Traffic Policy'),
    internalTrafficPolicy: get('Internal Traffic Policy'),
    sessionAffinity: get('Session Affinity'),
    selector: get('Selector') === '<none>' ? undefined : {},
    ports,
  };
  const ingress = listOf(get('LoadBalancer Ingress')).map(text => ({
    ip: text.split(' ')[0],
    ipMode: /\((\w+)\)/.exec(text)?.[1],
  }));
  return [
    {kind: 'Service', metadata, spec, status: {loadBalancer: {ingress}}},
    {kind: 'Endpoints', metadata, subsets, cut: all('Endpoints').length === 0 || all('Endpoints').some(isCutShort)},
  ];
}
