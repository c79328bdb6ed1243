import assert from 'node:assert/strict';
import {test} from 'node:test';
import {gather} from './folder.js';

const TCPDUMP = 'tcpdump -nn -i eth1 port 8443';
const SYN = '09:15:00.000100 IP 10.7.0.4.41000 > 10.7.0.9.8443: Flags [S], seq 77, win 64240, length 0';

for (const [line, filter, incomplete] of [
  [`ssh edge '${TCPDUMP}'`, 'port 8443', undefined],
  [`ssh edge '${TCPDUMP}; uptime'`, 'port 8443', undefined],
  [`${TCPDUMP} & curl 10.7.0.9:8443`, 'port 8443', undefined],
  [`ssh edge '${TCPDUMP}' | grep 41000`, 'port 8443', true],
  [`ssh edge '${TCPDUMP}' 2>errors | grep 41000`, 'port 8443', true],
  [`ssh edge -p 2222 sudo '${TCPDUMP}' | grep 41000`, 'port 8443', true],
  [`ssh edge 'cd /srv; ${TCPDUMP} && uptime' | grep 41000`, 'port 8443', true],
  [`su -c 'tcpdump "port 8443 && tcp[13] & 2 != 0"' | grep 41000`, 'port 8443 && tcp[13] & 2 != 0', true],
  [`gcloud compute ssh edge --command='${TCPDUMP}' | grep 41000`, 'port 8443', true],
  ['grep 41000 saved.txt', undefined, true],
  ['cat saved.txt', undefined, undefined],
]) {
  test(`the filter and the completeness of ${line}`, async () => {
    const {captures} = await gather({'log.txt': `ops@desk:~$ ${line}\n${SYN}\n`});
    const {facts} = captures[0].capture;
    assert.deepEqual([facts.filter, facts.incomplete], [filter, incomplete]);
  });
}
