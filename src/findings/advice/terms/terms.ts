import type {Place} from '../../../base/problem.ts';
import type {Drop} from '../../../dataplane/drops.ts';
import type {RuleStep, Walk} from '../../../dataplane/walk.ts';
import type {Dropped} from '../../definition.ts';

/** A drop as the program that wrote the rule would put it. Without a `fix`, the general advice holds. */
export type Terms = {
  readonly told: string;
  readonly fix?: () => string | undefined;
  readonly evidence?: readonly (Place | undefined)[];
};

export type ByRules = Dropped<'rule' | 'policy'>;

/** The rules that the packet matched in the table and at the hook that dropped it. */
export const matchedBefore = ({steps}: Walk, {table, hook, outer}: Drop<'rule' | 'policy'>): RuleStep[] =>
  steps.filter(
    (step): step is RuleStep =>
      step.kind === 'rule' && step.matched && step.table === table.name && step.hook === hook && !step.outer === !outer,
  );

export const jumpOf = ({verdict}: RuleStep): string | undefined =>
  verdict && 'chain' in verdict ? verdict.chain : undefined;

export const IF_WANTED = 'If this traffic should pass,';
