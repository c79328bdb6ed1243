import {readFileSync} from 'node:fs';
import {quote} from 'shell-quote';
import type {CaptureFilter} from '../../input/manifest.ts';
import type {CaptureSettings} from '../capture-settings.ts';
import {TCPDUMP_ROUTINE} from '../child.ts';
import {AGENTS, type Agent, EACH, HIDDEN, HUNG_SECONDS, NOT_READ, PLAIN_NAME} from '../state/agents.ts';
import type {Family} from '../state/command.ts';
import {DAEMONS, familiesOf, KERNEL_FUNCTIONS, LEGACY_WARNING} from '../state/families.ts';
import {
  assignments,
  capturedRoles,
  hostShell,
  LEFT_OUT,
  type NamespaceChoice,
  namespaceVariables,
} from '../state/host.ts';
import type {Transport} from './transport.ts';

/** `duration` is in seconds. */
export type ScriptSettings = CaptureSettings & NamespaceChoice & {readonly duration: number};

/** The values of the script's `filter` and `filter_keeps`, each one line. */
export function filterLines({expression, ...rest}: CaptureFilter): [string, string] {
  return [expression.replace(/\s+/g, ' '), JSON.stringify(rest).slice(1, -1)];
}

/** For someone to run on a node that hopline cannot reach. */
export function standaloneScript(settings: ScriptSettings, filter: CaptureFilter): string {
  const [expression, keeps] = filterLines(filter);
  return script(settings, {driven: '', stream_port: '', reads_agents: 'yes', filter: expression, filter_keeps: keeps});
}

/** For hopline to run. A pod is out of reach of the node's agents. */
export const drivenScript = (settings: ScriptSettings, {streamPort, kubeNode}: Transport): string =>
  script(settings, {driven: 'yes', stream_port: String(streamPort ?? ''), reads_agents: flag(!kubeNode)});

const flag = (value: unknown): string => (value ? 'yes' : '');

function script(settings: ScriptSettings, more: Record<string, string>): string {
  const variables = {
    seconds: String(Math.ceil(settings.duration)),
    most_kib: String(Math.ceil((settings.maxSize * 1e6) / 1024)),
    snap_length: String(settings.snapLength),
    interfaces: settings.interface?.join(' ') ?? '',
    legacy_warning: LEGACY_WARNING,
    tcpdump_routine: TCPDUMP_ROUTINE,
    functions_asked: KERNEL_FUNCTIONS,
    own_filter: settings.bpf?.replace(/\s+/g, ' ') ?? '',
    ...namespaceVariables(settings),
    captured_roles: capturedRoles(settings).join(' '),
    why_surplus: LEFT_OUT.surplus,
    why_closed: LEFT_OUT.closed,
    daemons_asked: DAEMONS,
    plain_name: PLAIN_NAME,
    hidden: HIDDEN,
    hung_seconds: String(HUNG_SECONDS),
    why_hung: NOT_READ.hung,
    why_name: NOT_READ.name,
    ...more,
  };
  const functions = [...saving('namespace'), ...saving('host'), 'save_agents() {', ...AGENTS.map(asking), '}', ''];
  const lines = [...assignments(variables), '', ...functions, hostShell().trimEnd()];
  const template = readFileSync(new URL('./node-script.sh', import.meta.url), 'utf8');
  return template.replace('#SETTINGS#', () => lines.join('\n'));
}

const saving = (scope: Family['scope']): string[] => [
  `save_${scope}() {`,
  ...familiesOf(scope).flatMap(({commands, tools}) =>
    commands.map(
      ({file, when = 'true', command, needs = '', heading = ''}) =>
        `  save ${quote([file, when, command, needs, heading, tools?.daemons.join('|') ?? ''])}`,
    ),
  ),
  '}',
  '',
];

const asking = ({devices, daemons, probe, formerly = '', central, commands}: Agent): string =>
  [
    `  find_agent ${quote([devices.join('|'), daemons.join('|'), probe, formerly, flag(central)])}`,
    ...commands.map(({file, command, otherwise = '', secret = '', mayFail}) =>
      file.includes(EACH)
        ? `ask_each ${quote([file, command])}`
        : `ask ${quote([file, command, otherwise, secret, flag(mayFail)])}`,
    ),
  ].join(' &&\n    ');
