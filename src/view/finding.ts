import {distinctPlaces, type Place} from '../base/problem.ts';
import type {Weakness} from '../correlate/coverage.ts';
import {MOST_PLACES} from '../dataplane/steps.ts';
import type {Doubt} from '../findings/certainty.ts';
import type {Diagnosis} from '../findings/diagnose.ts';
import {assumptionTexts} from './assumptions.ts';

export type Finding = {
  /** Looked up in docs/findings.md. */
  code: string;
  severity: 'fault' | 'note';
  /** `shown`: the input proves it. `likely`: it fits the input best, and `message` says what is open. */
  certainty: 'shown' | 'likely';
  node: string | null;
  message: string;
  fix?: string;
  evidence: Place[];
};

/** One rewrite of a request. */
export type Translation = {
  /** NAT by IPVS is DNAT. */
  kind: 'DNAT' | 'SNAT' | 'MASQUERADE' | 'REDIRECT';
  node: string;
  from: string;
  to: string;
  /** The rule or IPVS real server that did it; null if no dump shows one. */
  rule: Place | null;
  /** The rules that matched on the way there, and those that set the mark it needed. */
  path: Place[];
};

export const gravityOf = ({severity, certainty}: Finding): string =>
  certainty === 'likely' && severity === 'fault' ? 'likely fault' : severity;

const MOST_DOUBTS = 2;

const WEAKNESSES: Readonly<Record<Weakness, string>> = {
  quiet: 'has no frames on both sides of that moment, so it may not have been running',
  untied: 'shares no packet with the other captures, so it may be from another time',
  outrun: 'had frames faster than they could be joined just then, so the packet may be in it all the same',
  cut: 'has frames that are cut too short to be recognised, so the packet may be in it all the same',
  patchy: 'lacks other packets that did pass, so it may have missed this too',
  brief: 'has no later frames, so it may have been stopped before the answer came',
};

const PARTS = {
  routes: 'the routes',
  ipvs: 'the IPVS table',
  'rp-filter': 'the settings of rp_filter',
  rules: 'the rules',
};

export function doubtText(doubt: Doubt): string {
  switch (doubt.kind) {
    case 'assumed':
      return assumptionTexts([doubt.assumption])[0];
    case 'quoted':
      return `The dumps show only a part of ${typeof doubt.part === 'object' ? `the chain ${doubt.part.chain}` : PARTS[doubt.part]}, and a line that they leave out may decide otherwise.`;
    case 'capture':
      return `${doubt.file} ${WEAKNESSES[doubt.weakness]}.`;
    case 'unwatched':
      return 'No capture is sure to have shown it if it were otherwise.';
    case 'unreached':
      return `No capture shows that the packet reached ${doubt.node}.`;
    case 'rival':
      return doubt.sentence;
  }
}

export function findingOf({definition, claim, doubts}: Diagnosis): Finding {
  const {node, message, fix, evidence = [], isNote} = claim;
  const assumptions = doubts.filter(({kind}) => kind === 'assumed');
  const told = doubts.filter(doubt => assumptions.indexOf(doubt) < MOST_DOUBTS);
  return {
    code: definition.code,
    severity: isNote ? 'note' : 'fault',
    certainty: doubts.length > 0 ? 'likely' : 'shown',
    node,
    message: [message, ...new Set(told.map(doubtText))].join(' '),
    fix: typeof fix === 'function' ? fix() : fix,
    evidence: distinctPlaces(evidence).slice(0, MOST_PLACES),
  };
}
