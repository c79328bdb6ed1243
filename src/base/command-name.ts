import {basename} from 'node:path';

/** kubectl runs a program called `kubectl-NAME` for `kubectl NAME`. */
export const IS_PLUGIN = basename(process.argv[1] ?? '', '.js') === 'kubectl-hopline';

/** As the user called it, for help and hints. */
export const COMMAND = IS_PLUGIN ? 'kubectl hopline' : 'hopline';
