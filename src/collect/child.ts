import type {ChildProcess} from 'node:child_process';

const KEPT_CHARACTERS = 4096;

/** How a child process ended. `complaint` is the end of its standard error, on one line. */
export type Ending = {readonly ok: boolean; readonly complaint: string};

/** Never rejects: a program that is not installed is an ending like any other. */
export function ending(child: ChildProcess): Promise<Ending> {
  let errors = '';
  child.stderr?.setEncoding('utf8').on('data', text => {
    errors = (errors + text).slice(-KEPT_CHARACTERS);
  });
  // Writing to a child that has gone fails, and its ending says why.
  child.stdin?.on('error', () => {});
  return new Promise(resolve => {
    child.on('error', (error: NodeJS.ErrnoException) => {
      resolve({ok: false, complaint: error.code === 'ENOENT' ? `${child.spawnfile} is not installed` : error.message});
    });
    child.on('close', (status, signal) => {
      const lines = errors.split(/[\r\n]+/).filter(line => line.trim());
      resolve({
        ok: status === 0,
        complaint: lines.slice(-3).join('; ') || `it ended with ${signal ?? `status ${status}`}`,
      });
    });
  });
}
