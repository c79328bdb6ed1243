import {createHash} from 'node:crypto';

export const POD_NETWORK = '10.128.0.0/9';

const hostIn = (network, number) => `${network}.${number >> 8}.${number & 0xff}`;

/** kube-proxy names its chains by the base32 of a SHA-256. */
export function hashOf(text, length) {
  const bits = createHash('sha256').update(text).digest();
  const letter = at =>
    'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567'[(bits.readUInt16BE((at * 5) >> 3) >> (11 - ((at * 5) & 7))) & 31];
  return Array.from({length}, (_, at) => letter(at)).join('');
}

export function planCluster(sizes) {
  const nodes = Array.from({length: sizes.nodes}, (_, at) => ({
    name: `node${at + 1}`,
    address: `192.168.56.${at + 10}`,
    network: `10.${128 + at}`,
    mac: device => `02:00:00:00:0${device}:${(at + 16).toString(16)}`,
  }));
  const services = Array.from({length: sizes.services}, (_, at) => {
    const name = `svc-${at}`;
    const endpoints = Array.from({length: sizes.endpoints}, (_, nth) => {
      const pod = at * sizes.endpoints + nth;
      const node = nodes[pod % nodes.length];
      return {name: `${name}-${nth}`, node, address: hostIn(node.network, 3 + Math.floor(pod / nodes.length))};
    });
    const nodePort = at % 10 === 0 ? 30000 + at / 10 : undefined;
    return {name, portName: `default/${name}:http`, address: hostIn('10.96', at + 10), nodePort, endpoints};
  });
  return {nodes, services, client: {name: 'client', node: nodes[0], address: hostIn(nodes[0].network, 2)}};
}

const metadata = (name, labels) => ({name, resourceVersion: '1', namespace: 'default', labels});

const podObject = ({name, node, address}, app) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: metadata(name, {app}),
  spec: {nodeName: node.name},
  status: {phase: 'Running', hostIP: node.address, podIP: address, podIPs: [{ip: address}]},
});

const serviceObjects = ({name, address, nodePort, endpoints}) => [
  {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: metadata(name),
    spec: {
      type: nodePort ? 'NodePort' : 'ClusterIP',
      sessionAffinity: 'None',
      clusterIP: address,
      clusterIPs: [address],
      ipFamilies: ['IPv4'],
      internalTrafficPolicy: 'Cluster',
      ports: [{name: 'http', protocol: 'TCP', port: 80, targetPort: 8080, nodePort}],
      selector: {app: name},
    },
    status: {loadBalancer: {}},
  },
  {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: metadata(`${name}-x7k2p`, {'kubernetes.io/service-name': name}),
    addressType: 'IPv4',
    ports: [{name: 'http', protocol: 'TCP', port: 8080}],
    endpoints: endpoints.map(pod => ({
      addresses: [pod.address],
      conditions: {ready: true},
      nodeName: pod.node.name,
      targetRef: {kind: 'Pod', name: pod.name, namespace: 'default'},
    })),
  },
  ...endpoints.map(pod => podObject(pod, name)),
];

const nodeObject = ({name, address, network}) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: {name, resourceVersion: '1'},
  spec: {podCIDR: `${network}.0.0/16`, podCIDRs: [`${network}.0.0/16`]},
  status: {
    addresses: [
      {type: 'InternalIP', address},
      {type: 'Hostname', address: name},
    ],
  },
});

export function kubectlJson({nodes, services, client}) {
  const items = [...nodes.map(nodeObject), podObject(client, 'client'), ...services.flatMap(serviceObjects)];
  return JSON.stringify({apiVersion: 'v1', kind: 'List', items}, null, 1);
}
