// `explain` on a connection that is reset or forgotten.
import {idle, inVain, ONLY_IN, RESETTING, rejected, STATEFUL, throughGate, timeout} from '../../correlate/endings.js';
import {ACK, PSH, RST, SECOND} from '../../correlate/network.js';
import {captured, varied} from '../twins.js';

export const ROWS = {
  'reset-by-peer': varied('shown fault', [true, false], isAsked =>
    captured(
      throughGate(flow => {
        flow.open().talk();
        if (isAsked) flow.segment('client', PSH | ACK, 40);
        else flow.network.now += 60 * SECOND;
        flow.segment('server', RST | ACK);
      }),
    ),
  ),

  'reset-in-path': varied('likely fault on gate', [rejected, flow => flow.open().talk().close()], act =>
    captured(throughGate(act, {rules: RESETTING})),
  ),

  'conntrack-expired': varied('shown fault on gate', [true, false], isForgotten =>
    captured(
      throughGate(flow => (isForgotten ? inVain(idle(flow, 9), 'client', 20, ONLY_IN) : idle(flow, 4).talk().close()), {
        rules: STATEFUL,
        sysctl: timeout(5),
      }),
    ),
  ),
};
