import {readFileSync} from 'node:fs';
import {quote} from 'shell-quote';
import type {CaptureFilter} from '../../input/manifest.ts';
import type {CaptureSettings} from '../capture-settings.ts';
import {TCPDUMP_ROUTINE} from '../child.ts';
import {LEGACY_WARNING, STATE_COMMANDS} from './state-commands.ts';

/** `duration` is in seconds. */
export type ScriptSettings = CaptureSettings & {readonly duration: number};

/** The values of the script's `filter` and `filter_keeps`, each one line. */
export function filterLines({expression, ...rest}: CaptureFilter): [string, string] {
  return [expression.replace(/\s+/g, ' '), JSON.stringify(rest).slice(1, -1)];
}

/** For someone to run on a node that hopline cannot reach. */
export function standaloneScript(settings: ScriptSettings, filter: CaptureFilter): string {
  const [expression, keeps] = filterLines(filter);
  return script(settings, {driven: '', stream_port: '', filter: expression, filter_keeps: keeps});
}

/** For hopline to run. `streamPort` is where the node takes hopline's connection, unless that is ssh. */
export const drivenScript = (settings: ScriptSettings, streamPort?: number): string =>
  script(settings, {driven: 'yes', stream_port: String(streamPort ?? '')});

function script(settings: ScriptSettings, more: Record<string, string>): string {
  const variables = {
    seconds: String(Math.ceil(settings.duration)),
    most_kib: String(Math.ceil((settings.maxSize * 1e6) / 1024)),
    snap_length: String(settings.snapLength),
    interfaces: settings.interface?.join(' ') ?? '',
    legacy_warning: LEGACY_WARNING,
    tcpdump_routine: TCPDUMP_ROUTINE,
    ...more,
  };
  const lines = [
    ...Object.entries(variables).map(([name, value]) => `${name}=${quote([value])}`),
    '',
    'save_state() {',
    ...STATE_COMMANDS.map(
      ({file, when = 'true', command, heading = []}) => `  save ${quote([file, when, command].concat(heading))}`,
    ),
    '}',
  ];
  const template = readFileSync(new URL('./node-script.sh', import.meta.url), 'utf8');
  return template.replace('#SETTINGS#', () => lines.join('\n'));
}
