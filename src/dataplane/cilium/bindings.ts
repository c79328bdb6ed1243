// Cilium's own conntrack: what its programs did to the first packet, they do to later ones and undo in replies.

import {oldestFirst, type Run} from '../engine/run.ts';
import {translateAgain} from '../engine/translate.ts';
import {isReply} from '../netfilter/ct-view.ts';
import {stepsOf} from '../steps.ts';
import type {NatStep} from '../walk.ts';
import type {Balancer, BpfNat} from './facts.ts';

/** A Service's translation goes by where it was made, any other by its role. */
type Binding = Balancer | Exclude<BpfNat['role'], 'service'>;

const isOf = ({bpf}: NatStep, bindings: readonly Binding[]): boolean =>
  !!bpf && bindings.includes(bpf.role === 'service' ? bpf.at : bpf.role);

function ofOpening({connection: {flow}}: Run, bindings: readonly Binding[]): NatStep[] {
  return flow?.opening ? stepsOf(flow.opening, 'nat').filter(step => isOf(step, bindings)) : [];
}

/** For a later request. Returns the first packet's translation, if it had one. */
export function repeat(run: Run, binding: Binding): NatStep | undefined {
  const [step] = isReply(run.connection) ? [] : ofOpening(run, [binding]);
  if (step) translateAgain(run, step);
  return step;
}

function undoOnce(run: Run, steps: readonly NatStep[]): boolean {
  if (!isReply(run.connection) || steps.length === 0) return false;
  const undone = oldestFirst(run.milestones).flatMap(step => (step.kind === 'rebind' ? step.of : []));
  const due = steps.filter(step => !undone.includes(step));
  for (const step of due.reverse()) translateAgain(run, step);
  return due.length > 0;
}

/** For a reply. Returns whether there was anything left to undo. */
export const undo = (run: Run, ...bindings: Binding[]): boolean => undoOnce(run, ofOpening(run, bindings));

/** The backend's node answers from the Service's address, which the request has brought along. */
export function undoForBalancer(run: Run): void {
  const step = run.connection.flow?.opening?.header.directReturn;
  if (step) undoOnce(run, [step]);
}
