import {spawnSync} from 'node:child_process';
import {createRequire} from 'node:module';
import type {CaptureSettings} from '../acquire/capture-settings.ts';
import {TOOL_ENVIRONMENT} from '../acquire/child.ts';
import {Store} from '../acquire/collect/store.ts';
import {History} from '../acquire/live/history.ts';
import {type LiveListener, LiveSession} from '../acquire/live/session.ts';
import type {LiveSettings} from '../acquire/live/source.ts';
import {type Problem, UserError} from '../base/problem.ts';
import {printableJson} from '../base/words.ts';
import {connectionAnswer} from '../output/answers.ts';
import {storiesText} from '../output/report-text.ts';
import type {Report} from '../view/report.ts';
import {BPF_WARNING} from './capture-options.ts';
import {catchSignals, dieOf} from './signals.ts';
import {outputEnded, say, textWidth} from './terminal.ts';

type Options = Pick<
  LiveSettings,
  keyof CaptureSettings | 'objects' | 'context' | 'kubeconfig' | 'container' | 'pod' | 'maxNetns'
> & {
  readonly capture?: LiveSettings['capture'];
  readonly json?: boolean;
  readonly plain?: boolean;
  readonly duration?: number;
  readonly save?: string;
};

const MOST_WARNINGS = 200;
const UI_REFRESH_MS = 1000;
const DROP_NOTICE_MS = 2000;

/** tcpdump if there is one: it holds a higher rate, and has the kernel's times and drop counts. */
function chooseWay(asked: Options['capture']): LiveSettings['capture'] {
  if (asked === 'tcpdump' || (!asked && !spawnSync('tcpdump', ['--version'], {env: TOOL_ENVIRONMENT}).error))
    return 'tcpdump';
  try {
    createRequire(import.meta.url)('cap');
    return 'cap';
  } catch {
    const why =
      "the optional module cap is not built: that takes a compiler and libpcap's headers when hopline is installed";
    throw new UserError(asked ? why : `install tcpdump; ${why}`);
  }
}

export async function live(words: readonly string[], options: Options): Promise<void> {
  const way = chooseWay(options.capture);
  const showsUi = process.stdout.isTTY && !options.json && !options.plain;
  const problems: Problem[] = [];
  const warn = (message: string): void => {
    if (problems.length >= MOST_WARNINGS || problems.some(problem => problem.message === message)) return;
    problems.push({file: 'live', message});
    if (!showsUi) say(message);
  };
  if (options.bpf) warn(`${BPF_WARNING}; a filter given as arguments keeps them`);
  const store = options.save === undefined ? undefined : new Store(options.save);
  const settings = {...options, capture: way, filter: words.join(' '), store, interactive: showsUi, warn};

  const stop = new AbortController();
  /** The user is done or gone, so the UI closes too. */
  const leave = new AbortController();
  leave.signal.addEventListener('abort', () => stop.abort());
  outputEnded.addEventListener('abort', () => leave.abort());
  let session: LiveSession | undefined;
  let isSaved = false;
  const save = async (): Promise<void> => {
    if (!session) return store?.discard();
    await session.recording.saver?.finish();
    isSaved = store !== undefined;
  };
  const release = catchSignals(signal => {
    // A terminal that goes sends several hangups. Only a second Ctrl-C means not to wait for the last reading.
    const isUrged = leave.signal.aborted && signal !== 'SIGHUP';
    leave.abort();
    if (isUrged)
      save()
        .catch(error => say(error.message))
        .finally(() => dieOf(signal));
  });
  const run = async (listener: LiveListener): Promise<void> => {
    const started = (running: LiveSession): void => {
      session = running;
      if (options.duration) setTimeout(() => stop.abort(), options.duration * 1000).unref();
      listener.started(running);
    };
    await LiveSession.run(settings, {...listener, started}, stop.signal).finally(save);
  };
  try {
    await (showsUi ? showUi(run, stop, leave.signal, problems) : run(printer(options.json === true, way)));
  } finally {
    release();
    if (!session) store?.discard();
    else say(`${session.recording.frames} frames, ${droppedText(session, way)} dropped by the capture`);
    if (isSaved) say(`saved ${store?.path}`);
  }
}

const droppedText = ({recording: {dropped}}: LiveSession, way: string): string =>
  `${way === 'cap' && dropped > 0 ? 'about ' : ''}${dropped}`;

function* jsonLines(report: Report): Generator<string> {
  for (const id of report.ids) yield `${printableJson(connectionAnswer(report, report.connection(id)))}\n`;
}

function printer(json: boolean, way: string): LiveListener {
  let noticed = {dropped: 0, at: 0};
  return {
    started({reading}) {
      const caveat = way === 'cap' ? ', whose times are approximate' : '';
      say(`capturing on ${reading.node} with ${way}${caveat}; Ctrl-C ends it`);
    },
    told(report) {
      process.stdout.write([...(json ? jsonLines(report) : storiesText(report, {width: textWidth()}))].join(''));
    },
    tick(session) {
      const {dropped} = session.recording;
      if (dropped === noticed.dropped || Date.now() - noticed.at < DROP_NOTICE_MS) return;
      noticed = {dropped, at: Date.now()};
      const count = droppedText(session, way);
      say(`the capture dropped ${count} frames so far; no packet is called lost for being among them`);
    },
  };
}

async function showUi(
  run: (listener: LiveListener) => Promise<void>,
  stop: AbortController,
  closed: AbortSignal,
  problems: readonly Problem[],
): Promise<void> {
  const {runUi} = await import('../tui/run.ts');
  await runUi({
    live: true,
    closed,
    async start(ui, quit) {
      quit.addEventListener('abort', () => stop.abort());
      const history = new History();
      let shown: {session: LiveSession; at: number} | undefined;
      const show = (session: LiveSession): void => {
        shown = {session, at: Date.now()};
        const {dropped} = session.recording;
        const drops = dropped > 0 ? [{file: 'live', message: `the capture dropped ${dropped} frames`}] : [];
        ui.setReport(history.snapshot(session.emptyReport(), [...drops, ...problems]));
      };
      await run({
        started: show,
        told: (report, reading) => history.add(report, reading),
        tick(session) {
          if (Date.now() - (shown?.at ?? 0) >= UI_REFRESH_MS) show(session);
        },
      });
      if (shown && !quit.aborted) show(shown.session);
    },
  });
}
