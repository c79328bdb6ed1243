import {familyOf} from '../base/address.ts';
import {enterBridge} from './bridge.ts';
import {forwardingBar, isBridge, portOf} from './devices.ts';
import {passHook} from './hooks.ts';
import {endsHere, follow, type Lookup, lookUp} from './routing.ts';
import {drop, plan, type Run, tap} from './run.ts';
import {mayLeave, postrouting} from './send.ts';
import {acceptsSource} from './source-check.ts';
import {decapsulate} from './tunnels.ts';

/** A packet comes in by a device, which may be a bridge or one of its ports. */
export function receive(run: Run, device: string | undefined): void {
  const {node} = run;
  const master = node.interfaces.get(device ?? '')?.master;
  const bridge = [master, device].find(name => isBridge(node, name));
  run.iif = master ?? device;
  run.oif = '';
  run.portIn = device === undefined ? undefined : '';
  if (bridge) {
    const port = bridge === device ? portOf(node, bridge, run.header.src) : device;
    tap(run, port, 'in');
    plan(run, next => enterBridge(next, bridge, port));
    return;
  }
  tap(run, device, 'in');
  tap(run, master, 'in');
  passHook(run, 'PREROUTING', routeInput);
}

export const lookUpInput = (run: Run): Lookup => lookUp(run, {header: run.header, mark: run.mark, iif: run.iif});

export function routeInput(run: Run): void {
  const found = lookUpInput(run);
  const local = endsHere(found);
  if (run.brief && !local) {
    run.ending = 'settled';
    return;
  }
  const bar = local ? undefined : forwardingBar(run.node, familyOf(run.header.dst), run.iif);
  if (bar) drop(run, 'forwarding-off', {evidence: [bar.place], subject: bar.name});
  else if (follow(run, found, run.header.dst) && acceptsSource(run)) plan(run, local ? input : forward);
}

export function input(run: Run): void {
  passHook(run, 'INPUT', next => {
    if (next.inner) decapsulate(next, next.inner);
    else next.ending = {kind: 'delivered'};
  });
}

function forward(run: Run): void {
  run.oif = run.way.device;
  if (mayLeave(run)) passHook(run, 'FORWARD', postrouting);
}
