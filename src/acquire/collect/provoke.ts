import {spawn} from 'node:child_process';
import {setTimeout as sleep} from 'node:timers/promises';
import {ending} from '../child.ts';

/** For the last packets of the command's connections to arrive. */
const LINGER_MS = 500;

/** Runs the user's command until it ends or `over` resolves. Resolves to what went wrong with it, if anything did. */
export async function provoke(command: string, over: Promise<unknown>): Promise<string | undefined> {
  // Its output goes to standard error, which leaves standard output to the explanation.
  const child = spawn(command, {shell: true, detached: true, stdio: ['ignore', 2, 2]});
  const ended = await Promise.race([ending(child), over.then(() => undefined)]);
  if (!ended) {
    process.kill(-(child.pid as number));
    child.unref();
    return 'it was still running when the capture ended';
  }
  await Promise.race([sleep(LINGER_MS), over]);
  return ended.ok ? undefined : ended.complaint;
}
