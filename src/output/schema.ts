// The source of schema.json, which `npm run schema` writes.
import type {Audit} from '../view/audit.ts';
import type {Diff} from '../view/diff.ts';
import type {Trace} from '../view/trace.ts';
import type {ExplainAnswer} from './answers.ts';
import type {FlowsAnswer} from './flows.ts';

/** What --json prints for explain, trace, check, diff and flows, in that order. */
export type Answer = ExplainAnswer | Trace | Audit | Diff | FlowsAnswer;
