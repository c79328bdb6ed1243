import {spawn} from 'node:child_process';
import {createInterface} from 'node:readline';
import {setTimeout as sleep} from 'node:timers/promises';
import {fileURLToPath} from 'node:url';
import {hopline, Terminal} from '../test/tui/terminal.js';

const END_OF_FRAME = /\[\?2026l/;
const PATIENCE_MS = 120_000;

const times = (count, ...keys) => Array.from({length: count}, () => keys).flat();

/** Through the last story's connections, a ladder, a frame, the views and a filter. */
const KEYS = [
  'Tab',
  'G',
  'Right',
  ...times(20, 'j'),
  ...times(5, 'PageDown'),
  ...['G', 'g', 'a', 'a', 'Enter'],
  ...times(5, 'j', 'Enter', 'BSpace'),
  ...['2', 'Tab', 'Tab', '?', '?', '/', ...'tcp', 'Enter', 'j', 'BSpace'],
  ...['/', ...'port 80', 'Enter', 'BSpace'],
];

/**
 * Runs the built program on a folder in tmux at 200×60. Times run from the moment that tmux is told to send a key to
 * the moment that it reports the end of the next frame.
 */
export async function measureUi(folder) {
  const terminal = new Terminal(200, 60);
  const control = spawn('tmux', [...terminal.server, '-C', 'attach'], {stdio: ['pipe', 'pipe', 'inherit']});
  const output = createInterface({input: control.stdout});
  const seen = pattern =>
    new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`no ${pattern} on:\n${terminal.screen()}`)), PATIENCE_MS).unref();
      output.on('line', function check(line) {
        if (!pattern.test(line)) return;
        output.off('line', check);
        clearTimeout(timer);
        resolve(performance.now());
      });
    });
  const send = key => {
    control.stdin.write(`send-keys '${key}'\n`);
    return performance.now();
  };
  try {
    await seen(/^%session-changed/);
    terminal.tmux('send-keys', '-l', hopline(folder));
    const waits = Promise.all([seen(/Reading the captures/), seen(/with a fault/)]);
    const started = send('Enter');
    const [firstProgressMs, readyMs] = (await waits).map(at => at - started);
    const keys = [];
    for (const key of KEYS) {
      await sleep(100);
      const frame = seen(END_OF_FRAME);
      const sent = send(key);
      keys.push({key, ms: (await frame) - sent});
    }
    keys.sort((a, b) => a.ms - b.ms);
    const at = share => keys[Math.floor((keys.length - 1) * share)];
    return {
      firstProgressMs,
      readyMs,
      keyMs: at(0.5).ms,
      keyP95Ms: at(0.95).ms,
      keyMaxMs: at(1).ms,
      slowestKey: at(1).key,
    };
  } finally {
    control.stdin.end();
    terminal.close();
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) console.log(await measureUi(process.argv[2]));
