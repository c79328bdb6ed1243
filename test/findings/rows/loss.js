import {ACK, MS, Network, WEB, way} from '../../correlate/network.js';
import {captured, varied} from '../twins.js';

export const ROWS = {
  'packet-loss': varied('shown fault on b', [3, undefined], reach => {
    const network = new Network();
    const flow = network.flow(way(WEB)).open().talk();
    flow.segment('client', ACK, 100, {reach});
    network.now += 150 * MS;
    flow.segment('client', ACK, 100);
    flow.talk().close();
    return captured(network.files());
  }),
};
