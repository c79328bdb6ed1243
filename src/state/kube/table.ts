// kubectl get, with or without -A, -o wide and the header. Spacing may be collapsed, so rows are known by their shape.
import {parseAddress} from '../../base/address.ts';
import {after, startsWithAny, wordsOf} from '../dialects/dialect.ts';
import type {Json} from '../json.ts';
import {isCutShort, type KubeDialect, listOf, subsetsOf} from './kube-dialect.ts';
import type {KubeItem} from './objects.ts';

const HEADER = /^(?:NAMESPACE\s+)?NAME\s+[A-Z][A-Z(-]/;
const OF_KNOWN_KIND =
  /NAME\s+(?:READY\s+STATUS|TYPE\s+CLUSTER|CLUSTER.IP|STATUS\s+(?:ROLES|AGE\s+VERSION)|ENDPOINTS|ADDRESSTYPE)/;
const NAMES = String.raw`(?:([a-z\d-]{1,63})\s+)?(?:[a-z\d.]{1,40}\/)?([a-z\d][a-z\d.-]{0,252})\s+`;
const AGE = String.raw`(?:\d+[smhdy]){1,3}`;
const PORTS = String.raw`(?:\d[\d:]*\/[A-Z]+\S*|<none>)`;

type Row = {readonly shape: RegExp; readonly read: (words: string[], line: string, name: string) => Json};

const row = (rest: string, read: Row['read']): Row => ({shape: new RegExp(`^${NAMES}(?=${rest})`), read});

const ROWS: readonly Row[] = [
  row(String.raw`\d+\/\d+\s+[A-Z]\S+\s+\d`, words => {
    const at = words.findIndex(word => parseAddress(word));
    const phase = /^(?:Completed|Evicted|Error|ContainerStatusUnknown)$/.test(words[1]) ? 'Failed' : 'Running';
    return {kind: 'Pod', spec: {nodeName: at < 0 ? undefined : words[at + 1]}, status: {phase, podIP: words[at]}};
  }),
  row(String.raw`(?:ClusterIP|NodePort|LoadBalancer|ExternalName)\s+\S+\s+\S+\s+${PORTS}`, readService),
  // Before Kubernetes 1.8 there was no column for the type.
  row(String.raw`(?:[\d.]{7,15}|None)\s+(?:<\w+>|[\d.,]+)\s+${PORTS}\s`, words => {
    const type = words[1] === '<pending>' ? 'LoadBalancer' : words[2].includes(':') ? 'NodePort' : 'ClusterIP';
    return readService([type, ...words]);
  }),
  row(String.raw`(?:Not)?Ready\S*\s+(?:\S+\s+)?${AGE}(?:\s|$)`, (words, _line, name) => ({
    kind: 'Node',
    status: {addresses: [...words, name].map(address => ({address}))},
  })),
  row(String.raw`(?:IPv[46]|FQDN)\s+(?:\d|<unset>)`, (words, line, name) => ({
    kind: 'EndpointSlice',
    // The table shows endpoints that are not ready as well.
    cut: isCutShort(line),
    metadata: {labels: {'kubernetes.io/service-name': name.replace(/-[a-z\d]{5}$/, '')}},
    ports: listOf(words[1]).map(port => ({port})),
    endpoints: listOf(words[2]).map(address => ({addresses: [address]})),
  })),
  row(String.raw`(?:[\d[][\da-f.:,[\]]*:\d+(?: \+ \d+ more\.*)?|<none>)\s+${AGE}$`, (words, line) => ({
    kind: 'Endpoints',
    cut: isCutShort(line),
    subsets: subsetsOf(words[0]),
  })),
];

function readService([type, clusterIP, external, portList, , selector]: string[]): Json {
  const ports = listOf(portList).map(text => {
    const [, port, nodePort, protocol] = /^(\d+)(?::(\d+))?\/(\w+)/.exec(text) ?? [];
    return {port, nodePort, protocol};
  });
  const balanced = type === 'LoadBalancer';
  return {
    kind: 'Service',
    spec: {
      type,
      clusterIP,
      ports,
      externalIPs: balanced ? [] : listOf(external),
      selector: selector === '<none>' ? undefined : {},
    },
    status: {loadBalancer: {ingress: balanced ? listOf(external).map(ip => ({ip})) : []}},
  };
}

export const kubeTable: KubeDialect = {
  name: 'kubectl get',
  claims: startsWithAny(HEADER, ...ROWS.map(({shape}) => shape)),
  read({file, firstLine, lines, command = []}, skip) {
    const asked =
      after(command, '-n') ?? after(command, '--namespace') ?? /--namespace=(\S+)/.exec(command.join(' '))?.[1];
    const items: KubeItem[] = [];
    let ofOtherKind = false;
    for (const [index, untrimmed] of lines.entries()) {
      const line = untrimmed.trim();
      if (HEADER.test(line)) ofOtherKind = !OF_KNOWN_KIND.test(line);
      if (HEADER.test(line) || ofOtherKind || line === '') continue;
      const kind = ROWS.find(({shape}) => shape.test(line));
      if (!kind) {
        skip(index);
        continue;
      }
      const [start, namespace = asked, name] = kind.shape.exec(line) as RegExpExecArray;
      const value = kind.read(wordsOf(line.slice(start.length)), line, name);
      const metadata = {...(value.metadata as Json), namespace, name};
      items.push({
        value: {...value, metadata, abridged: true, unnamedPorts: true},
        place: {file, line: firstLine + index},
      });
    }
    return items;
  },
};
