// kubectl get, with or without -A, -o wide and the header. Spacing may be collapsed, so rows are known by their shape.
import {parseAddress} from '../../base/address.ts';
import {type Hidden, NOT_IN_SERVICE_ROW} from '../../model/cluster.ts';
import {startsWithAny} from '../dialect.ts';
import {objectOf} from '../json.ts';
import {after, wordsOf} from '../words.ts';
import {asListing, type KubeItem, SERVICE_NAME} from './item.ts';
import {type Abridged, isCutShort, type KubeDialect, listOf, pairsOf, subsetsOf} from './kube-dialect.ts';

const HEADER = /^(?:NAMESPACE\s+)?NAME\s+[A-Z][A-Z(-]/;
const OF_KNOWN_KIND =
  /NAME\s+(?:READY\s+STATUS|TYPE\s+CLUSTER|CLUSTER.IP|STATUS\s+(?:ROLES|AGE\s+VERSION)|ENDPOINTS|ADDRESSTYPE)/;
const NAMES = String.raw`(?:([a-z\d-]{1,63})\s+)?(?:[a-z\d.]{1,40}\/)?([a-z\d][a-z\d.-]{0,252})\s+`;
const AGE = String.raw`(?:\d+[smhdy]){1,3}`;
const PORTS = String.raw`(?:\d[\d:]*\/[A-Z]+\S*|<none>)`;

type Row = {readonly shape: RegExp; readonly read: (words: string[], line: string, name: string) => Abridged};

const row = (rest: string, read: Row['read']): Row => ({shape: new RegExp(`^${NAMES}(?=${rest})`), read});

/** Only -o wide shows the addresses of pods and nodes. */
const hiddenUnlessWide = (words: string[]): Hidden[] =>
  words.some(parseAddress) ? ['labels'] : ['labels', 'addresses'];

const ROWS: readonly Row[] = [
  row(String.raw`\d+\/\d+\s+[A-Z]\S+\s+\d`, words => {
    const at = words.findIndex(word => parseAddress(word));
    const phase = /^(?:Completed|Evicted|Error|ContainerStatusUnknown)$/.test(words[1]) ? 'Failed' : 'Running';
    const metadata = {deletionTimestamp: words[1] === 'Terminating'};
    const spec = {nodeName: at < 0 ? undefined : words[at + 1]};
    return {value: {kind: 'Pod', metadata, spec, status: {phase, podIP: words[at]}}, hidden: hiddenUnlessWide(words)};
  }),
  row(String.raw`(?:ClusterIP|NodePort|LoadBalancer|ExternalName)\s+\S+\s+\S+\s+${PORTS}`, readService),
  // Before Kubernetes 1.8 there was no column for the type.
  row(String.raw`(?:[\d.]{7,15}|None)\s+(?:<\w+>|[\d.,]+)\s+${PORTS}\s`, words => {
    const type = words[1] === '<pending>' ? 'LoadBalancer' : words[2].includes(':') ? 'NodePort' : 'ClusterIP';
    return readService([type, ...words]);
  }),
  row(String.raw`(?:Ready|NotReady|Unknown)\S*\s+(?:\S+\s+)?${AGE}(?:\s|$)`, (words, _line, name) => ({
    value: {kind: 'Node', status: {addresses: [...words, name].map(address => ({address}))}},
    hidden: hiddenUnlessWide(words),
  })),
  row(String.raw`(?:IPv[46]|FQDN)\s+(?:\d|<unset>)`, (words, line, name) => ({
    value: {
      kind: 'EndpointSlice',
      metadata: {labels: {[SERVICE_NAME]: name.replace(/-[a-z\d]{5}$/, '')}},
      addressType: words[0],
      ports: listOf(words[1]).map(port => ({port})),
      endpoints: listOf(words[2]).map(address => ({addresses: [address]})),
    },
    cut: isCutShort(line),
    hidden: ['labels', 'readiness', 'nodes', 'hints'],
  })),
  row(
    String.raw`(?:[\d[][\da-f.:,[\]]*:\d+(?: \+ \d+ more\.*)?|<none>)\s+${AGE}(?:$|\s+(?:<none>|\S+=\S*)$)`,
    (words, line) => ({
      value: {kind: 'Endpoints', subsets: subsetsOf(words[0])},
      cut: isCutShort(line),
      hidden: ['nodes'],
    }),
  ),
];

function readService([type, clusterIP, external, portList, , selector]: string[]): Abridged {
  const ports = listOf(portList).map(text => {
    const [, port, nodePort, protocol] = /^(\d+)(?::(\d+))?\/(\w+)/.exec(text) ?? [];
    return {port, nodePort, protocol};
  });
  const balanced = type === 'LoadBalancer';
  const externalIPs = balanced ? [] : listOf(external);
  const spec = {type, clusterIP, ports, externalIPs, selector: selector === '<none>' ? undefined : {}};
  const ingress = balanced ? listOf(external).map(ip => ({ip})) : [];
  return {value: {kind: 'Service', spec, status: {loadBalancer: {ingress}}}, hidden: NOT_IN_SERVICE_ROW};
}

export const kubeTable: KubeDialect = {
  name: 'kubectl get',
  claims: startsWithAny(HEADER, ...ROWS.map(({shape}) => shape)),
  read({file, firstLine, lines, command = []}, skip) {
    const asked =
      after(command, '-n') ?? after(command, '--namespace') ?? /--namespace=(\S+)/.exec(command.join(' '))?.[1];
    const items: KubeItem[] = [];
    let header: string | undefined;
    let whole = true;
    for (const [index, untrimmed] of lines.entries()) {
      const line = untrimmed.trim();
      if (HEADER.test(line)) header = line;
      if (line === header || line === '' || (header && !OF_KNOWN_KIND.test(header))) continue;
      const kind = ROWS.find(({shape}) => shape.test(line));
      // Rows without a header have been picked out, unless the command shows how they came to be so.
      whole &&= kind !== undefined && (header !== undefined || command.length > 0);
      if (!kind) {
        skip(index);
        continue;
      }
      const [start, namespace = asked, name] = kind.shape.exec(line) as RegExpExecArray;
      const words = wordsOf(line.slice(start.length));
      const labels = header?.endsWith(' LABELS') ? {labels: pairsOf(listOf(words.pop()))} : undefined;
      const {value, hidden, cut} = kind.read(words, line, name);
      items.push({
        value: {...value, metadata: {...objectOf(value.metadata), ...labels, namespace, name}},
        hidden: labels ? hidden.filter(field => field !== 'labels') : hidden,
        cut,
        unnamedPorts: true,
        place: {file, line: firstLine + index},
      });
    }
    return whole ? asListing(items, command) : items;
  },
};
