import assert from 'node:assert/strict';
import {test} from 'node:test';
import {saved} from '../kernel/router.js';
import {explain} from './explain.js';

const STATE = {
  'gate/ip-addr.txt': [0, 1].flatMap(net => [
    `${net + 2}: eth${net}: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1500 qdisc noqueue state UP group default qlen 1000`,
    `    link/ether 02:00:00:00:00:0${net} brd ff:ff:ff:ff:ff:ff`,
    `    inet 10.0.${net}.1/24 scope global eth${net}`,
  ]),
  'gate/ip-route.txt': [0, 1].map(net => `10.0.${net}.0/24 dev eth${net} proto kernel scope link src 10.0.${net}.1`),
  'gate/iptables-save.txt': saved({filter: ['FORWARD -s 10.0.0.5/32 -j DROP']}),
};

function connectionWith(fields) {
  const line = (time, ttl, src) => `09:00:00.0000${time} IP ${fields(ttl)}${src} > 10.0.1.9.7000: UDP, length 48\n`;
  const captures = {'gate/eth0.txt': line(10, 64, '10.0.0.5.1025'), 'gate/eth1.txt': line(20, 63, '10.0.0.6.1026')};
  return explain({...STATE, ...captures}).connections[0];
}

test('datagrams that only a length and one end join are no proof against the rules', () => {
  const verbose = ttl => `(tos 0x0, ttl ${ttl}, id 77, offset 0, flags [DF], proto UDP (17), length 76)\n    `;
  const told = [() => '', verbose]
    .map(connectionWith)
    .map(({findings, translations: [rewrite], open}) => [
      findings.find(({code}) => code === 'rules-disagree').certainty,
      rewrite.certainty,
      open.some(text => text.includes('may be of two packets')),
    ]);
  assert.deepEqual(told, [
    ['likely', 'inferred', true],
    ['shown', 'shown', false],
  ]);
});
