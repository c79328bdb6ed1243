import {comment, commonFilter, commonNat, saved} from './iptables.js';
import {POD_NETWORK} from './plan.js';

const inSet = (name, sides) => `-m set --match-set KUBE-${name} ${sides}`;

function ipset(name, type, members) {
  const header = type === 'bitmap:port' ? 'range 0-65535' : 'family inet hashsize 1024 maxelem 65536 bucketsize 12';
  return [`create KUBE-${name} ${type} ${header}`, members.map(member => `add KUBE-${name} ${member}`)];
}

const virtualService = (address, {endpoints}) => [
  `TCP  ${address} rr`,
  endpoints.map(pod => `  -> ${`${pod.address}:8080`.padEnd(28)} Masq    1      0          0         `),
];

function rules(node) {
  const filter = {
    ...commonFilter(),
    INPUT: [`${comment('kubernetes ipvs access filter')} -j KUBE-IPVS-FILTER`],
    'KUBE-IPVS-FILTER': [
      `${inSet('CLUSTER-IP', 'dst,dst')} -j RETURN`,
      `-m conntrack --ctstate NEW ${inSet('IPVS-IPS', 'dst')} -j REJECT --reject-with icmp-port-unreachable`,
    ],
  };
  const forClusterIp = comment('Kubernetes service cluster ip + port for masquerade purpose');
  const forNodePort = comment('Kubernetes nodeport TCP port for masquerade purpose');
  const forHairpin = comment('Kubernetes endpoints dst ip:port, source ip for solving hairpin purpose');
  const nat = {
    ...commonNat(node),
    'KUBE-NODE-PORT': [`-p tcp ${forNodePort} ${inSet('NODE-PORT-TCP', 'dst')} -j KUBE-MARK-MASQ`],
    'KUBE-SERVICES': [
      '-s 127.0.0.0/8 -j RETURN',
      `! -s ${POD_NETWORK} ${forClusterIp} ${inSet('CLUSTER-IP', 'dst,dst')} -j KUBE-MARK-MASQ`,
      '-m addrtype --dst-type LOCAL -j KUBE-NODE-PORT',
      `${inSet('CLUSTER-IP', 'dst,dst')} -j ACCEPT`,
    ],
  };
  nat['KUBE-POSTROUTING'].unshift(`${forHairpin} ${inSet('LOOP-BACK', 'dst,dst,src')} -j MASQUERADE`);
  return [saved('filter', filter), saved('nat', nat)];
}

export function ipvsDumps({services}, node) {
  const exposed = services.filter(service => service.nodePort);
  const pods = services.flatMap(service => service.endpoints).filter(pod => pod.node === node);
  const ownAddresses = [node.address, `${node.network}.0.0`, `${node.network}.0.1`];
  return {
    'iptables-save.txt': rules(node),
    'ipset.txt': [
      ipset(
        'CLUSTER-IP',
        'hash:ip,port',
        services.map(({address}) => `${address},tcp:80`),
      ),
      ipset(
        'IPVS-IPS',
        'hash:ip',
        services.map(({address}) => address),
      ),
      ipset(
        'NODE-PORT-TCP',
        'bitmap:port',
        exposed.map(({nodePort}) => nodePort),
      ),
      ipset(
        'LOOP-BACK',
        'hash:ip,port,ip',
        pods.map(({address}) => `${address},tcp:8080,${address}`),
      ),
    ],
    'ipvsadm.txt': [
      'IP Virtual Server version 1.2.1 (size=4096)',
      'Prot LocalAddress:Port Scheduler Flags',
      '  -> RemoteAddress:Port           Forward Weight ActiveConn InActConn',
      services.map(service => virtualService(`${service.address}:80`, service)),
      exposed.map(service => ownAddresses.map(address => virtualService(`${address}:${service.nodePort}`, service))),
    ],
  };
}
