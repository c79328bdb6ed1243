export {UserError} from './base/problem.ts';
