import type {Place} from './place.ts';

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
