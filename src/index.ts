export {type Audit, auditOf} from './audit/audit.ts';
export {UserError} from './base/problem.ts';
export {type Branch, type Trace, type TraceQuery, type TraceStep, traceOf} from './trace/trace.ts';
