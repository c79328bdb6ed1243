// Stands in for whatever no plane models, so that nothing after it passes for certain.

import {usualKind} from '../model/devices.ts';
import type {NodeState, Program} from '../model/node.ts';
import {guess, leaveOpen, oldestFirst, type Run} from './engine/run.ts';
import type {DataPlane, Stage} from './engine/stages.ts';
import {knownLocal} from './linux/own-address.ts';
import {isOpaque, type Premise} from './premises.ts';

/** Of the device, or of the one that it is a port of. */
function unclaimedKind(node: NodeState, name: string | undefined, claimed: ReadonlySet<string>): string | undefined {
  const own = node.interfaces.get(name ?? '');
  const kinds = [node.interfaces.get(own?.master ?? '')?.kind, own?.kind ?? usualKind(name ?? '')];
  return kinds.find(kind => kind !== undefined && !claimed.has(kind));
}

/** The packet meets something that may do anything with it. */
export function meet(run: Run, premise: Premise): void {
  // Where rules send a Service is worth comparing, whatever else may happen to its packets. One unknown is as good as two.
  if (run.brief || oldestFirst(run.assumptions).some(isOpaque)) return;
  run.blind = true;
  leaveOpen(run, premise);
}

function runPrograms(programs: readonly Program[], side: 'in' | 'out'): Stage['act'] {
  return (run, device) => {
    const isHere = (program: Program): boolean =>
      (program.device ?? device) === device && (program.side ?? side) === side;
    const program = programs.find(isHere);
    if (program) meet(run, {about: 'program', device, name: program.name, place: program.place});
  };
}

export function opaque(planes: readonly DataPlane[]): DataPlane {
  const claimed = new Set(planes.flatMap(({devices = []}) => devices));
  const kindAt = (node: NodeState, name: string | undefined): string | undefined => {
    const kind = unclaimedKind(node, name, claimed);
    return kind && !planes.some(plane => plane.claimsDevice?.(node, name ?? '')) ? kind : undefined;
  };
  const enter = (run: Run, device: string | undefined): boolean => {
    const kind = kindAt(run.node, device);
    if (kind && device) meet(run, {about: 'unclaimed-device', device, kind});
    return kind !== undefined;
  };
  /** A switch's port gives its frames to the switch, and the node's own stack usually gets only what is addressed to it. */
  const receive: Stage['act'] = (run, device) => {
    const isPort = enter(run, device) && run.node.interfaces.get(device ?? '')?.master !== undefined;
    if (!device || !isPort || run.brief || knownLocal(run, run.header.dst) !== false) return;
    if (guess(run, {about: 'stays-in-switch', device}, {key: 'switch', usually: true})) run.ending = {kind: 'sent'};
  };
  return {
    stages(node) {
      const stages: Stage[] = [];
      if ([...node.interfaces.keys()].some(name => kindAt(node, name)))
        stages.push({at: 'device', priority: 0, act: receive}, {at: 'tc-out', priority: 1, act: enter});
      const programs = node.programs.filter(program => !planes.some(plane => plane.claimsProgram?.(node, program)));
      if (programs.length > 0)
        stages.push(
          {at: 'tc-in', priority: 0, act: runPrograms(programs, 'in')},
          {at: 'tc-out', priority: 0, act: runPrograms(programs, 'out')},
        );
      // Programs that are on every device are usually on the sockets too.
      if (programs.some(({device}) => device === undefined))
        stages.push({at: 'socket', priority: 0, act: runPrograms(programs, 'out')});
      return stages;
    },
  };
}
