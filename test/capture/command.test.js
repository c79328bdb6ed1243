import assert from 'node:assert/strict';
import {test} from 'node:test';
import {readCommand} from '../../src/capture/text/command.ts';
import {parseCommands} from '../../src/input/text/command.ts';
import {like} from './read.js';

for (const [line, expected] of [
  [
    `tcpdump -nni eth0 'tcp[13] & 2 != 0 && (port 80 || len > 9)'`,
    {filter: 'tcp[13] & 2 != 0 && (port 80 || len > 9)'},
  ],
  ['tcpdump port 80 and \\( host a or b \\) -s 96 -i eth0', {filter: 'port 80 and ( host a or b )', interface: 'eth0'}],
  ['tcpdump -s0 -c5 -B 4096 --time-stamp-precision nano udp', {filter: 'udp', count: 5}],
  ['tcpdump --direction=out', {filter: 'outbound'}],
  ['tcpdump -Q inout icmp', {filter: 'icmp'}],
  ['tcpdump -F filter.bpf', {sifted: true}],
  ['tcpdump -l > out.txt port 53', {filter: 'port 53'}],
  ['tcpdump port 53 2>err.txt', {filter: 'port 53'}],
  ['tcpdump -c 2 > out.txt', {filter: undefined, count: 2}],
  ['tcpdump port 53 &> out.txt &', {filter: 'port 53'}],
  ['sudo tcpdump port 53 -Z tcpdump', {filter: 'port 53'}],
  ['kubectl exec tcpdump -- tcpdump -i any not port 22 # quiet', {filter: 'not port 22', interface: 'any'}],
  ['tcpdump -l tcp 2>&1 | tee out | less', {filter: 'tcp', sifted: false}],
  ['tcpdump -l tcp |& grep -v ssh', {filter: 'tcp', sifted: true}],
  ['tcpdump -l | perl -ne "print if /S/"', {sifted: true}],
  [`ssh n1 'tcpdump -A port 53 & sleep 9; pkill tcpdump'`, {filter: 'port 53', ascii: true, sifted: false}],
  ['tcpdump -nnj adapter -r x.pcap udp', {filter: 'udp'}],
  ['tcpdump -l | head -5', {sifted: false, count: 0}],
  ['cat a.pcap | tcpdump -r - udp', {filter: 'udp', sifted: false}],
  [
    'tcpdump -i eth1 -w - udp | tcpdump -r - port 53',
    {filter: '(udp) and (port 53)', interface: 'eth1', silent: false},
  ],
  ['tcpdump -w - udp | tshark -r -', {program: 'tshark', filter: 'udp', silent: false}],
  ['tshark -i eth0 -t ad -f "tcp port 80"', {filter: 'tcp port 80', timeFormat: 'ad', sifted: false}],
  ['tshark -n -d tcp.port==81,http port 81', {filter: 'port 81'}],
  ['tshark -r a.pcap dns', {filter: undefined, sifted: true}],
  ['tshark -Y http', {sifted: true}],
]) {
  test(line, () => assert.deepEqual(like(readCommand(parseCommands(line)[0].words), expected), expected));
}
