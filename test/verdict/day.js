// A simulated stretch of traffic between two nodes, and its verdict.
import {stripVTControlCharacters} from 'node:util';
import {reportText} from '../../src/output/report-text.ts';
import {explainEvidence} from '../../src/view/explain.ts';
import {verdictOf} from '../../src/view/verdict/verdict.ts';
import {ACK, MS, Network, PSH, RST, SECOND, SYN, way} from '../correlate/network.js';
import {gather} from '../input/folder.js';

process.env.TZ = 'UTC';

export const CLIENT = '10.244.1.5';
export const STRANGER = '198.51.100.9';

/** It begins at 22:13:20. Each connection takes the next client port, and is followed by `pause`. */
export async function day(act) {
  const network = new Network();
  let port = 40000;
  const connection =
    script =>
    (target, {from = CLIENT, server, times = 1, pause = SECOND, ...options} = {}) => {
      for (let time = 0; time < times; time++) {
        const start = network.now;
        script(network.flow(way({client: `${from}:${port++}`, target, server})), options);
        network.now = Math.max(network.now, start + pause);
      }
    };
  const say = (flow, from, payload) => flow.segment(from, PSH | ACK, payload.length, {payload});
  act({
    network,
    refused: connection(flow => {
      flow.segment('client', SYN);
      flow.segment('server', RST | ACK);
    }),
    touched: connection(flow => flow.open().close()),
    served: connection((flow, {path = '/', status = 200, after = MS}) => {
      say(flow.open(), 'client', `GET ${path} HTTP/1.1\r\nHost: web\r\n\r\n`);
      flow.segment('server', ACK);
      network.now += after;
      say(flow, 'server', `HTTP/1.1 ${status} Status\r\nContent-Length: 0\r\n\r\n`);
      flow.close();
    }),
  });
  const report = await explainEvidence(await gather(network.files()));
  return {report, ...verdictOf(report)};
}

export const rowsOf = causes => causes.map(({code, who, harm, when}) => [code, who, harm, when].join(' | '));

export const printed = (report, options) =>
  stripVTControlCharacters([...reportText(report, {width: 120, ...options})].join(''));
