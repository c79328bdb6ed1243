// `explain` on one connection whose time goes to a known place.
import {ACK, MS, SECOND} from '../../correlate/network.js';
import {timed} from '../../correlate/timed.js';
import {captured, varied} from '../twins.js';

export const ROWS = {
  'slow-server': varied('shown note', [2 * SECOND, 20 * MS], time =>
    captured(
      timed(({client, server, wait}) => {
        client(200);
        wait(time);
        server(900);
      }),
    ),
  ),

  'zero-window': varied('shown note', [2 * SECOND, 20 * MS], time =>
    captured(
      timed(({flow, client, shut, wait}) => {
        client(1000);
        shut('server');
        wait(time);
        flow.segment('server', ACK);
        client(1000);
      }),
    ),
  ),

  queueing: varied('shown note on a', [80 * MS, 3 * MS], time =>
    captured(
      timed(({queued}) => {
        for (const share of [0.5, 1, 0.7]) queued(share * time, 1);
      }),
    ),
  ),
};
