import {startsWithAny} from '../../state/dialects/dialect.ts';
import {type Command, isKnownCommand, parseCommand} from './command.ts';

export type Prompt = Command & {readonly host?: string; readonly lead: string; readonly sure: boolean};

const HOST = String.raw`(?<host>[A-Za-z\d][\w.-]{0,80})`;
const TEXT = '(?: (?<text>.*))?$';

/** A `sure` shape is a prompt whatever follows it. The others need a command that hopline knows. */
const SHAPES: readonly {readonly shape: RegExp; readonly sure?: boolean}[] = [
  // [root@worker-a ~]#    admin@worker-a:~$    root@worker-a ~ %
  {sure: true, source: String.raw`\[[\w.-]{1,40}@${HOST}(?:[ :][^\]]{0,200})?] ?[#$%] ?(?<text>.*)`},
  {sure: true, source: String.raw`[\w.-]{1,40}@${HOST}(?:[ :][^#$%>]{0,200})?[#$%>]${TEXT}`},
  // worker-a:~ #
  {sure: true, source: String.raw`${HOST}:[~/]\S{0,200} ?[#$]${TEXT}`},
  // / #    -bash-4.2$    $    PS C:\>
  {
    sure: true,
    source: String.raw`(?:[/~]\S{0,200} [#$]|-?(?:ba|z|a)?sh-[\d.]+[#$]|\$|❯|└─[#$]|PS [^>]{1,200}>)${TEXT}`,
  },
  // Node➜  ~
  {sure: true, source: String.raw`${HOST}?➜ +\S+(?: git:\(\S+\))?(?: ✗)?${TEXT}`},
  // worker-a core #    host0%
  {source: String.raw`${HOST}(?: \S{1,200} | ?)[#$%>] (?<text>.*)`},
  // A root prompt, a comment, a heading, or the trace of `set -x`.
  {source: String.raw`(?:#{1,6}|[%+>$]|\+\+|={2,}>?|-{3,}) ?(?<text>[a-z/].*)`},
  // No prompt at all: a script's echo, and Retina.
  {
    source: String.raw`(?<text>(?:sudo |\/\S{0,40}bin\/|ip|bridge |kubectl |tcpdump |nft |conntrack -|sysctl |route |netstat ).*[^)])$`,
  },
].map(({sure, source}) => ({sure, shape: new RegExp(String.raw`^(?:\(\S{1,40}\) )?${source}`)}));

/** Spares the lines of a large dump from being tried against every shape. */
const NEVER = startsWithAny(
  /-A |:|\t\t|\t(?:chain |}$)|$|(?:TCP|UDP) |\d\d:\d\d:|add \S+ \S|(?:tcp|udp|ipv4) +\d|\[\d+:\d+] | *(?:inet6? |valid_lft|-> )|local \d|Chain |pkts |target | *\d+[KMG]? +\d/,
);

/** `earlier` holds the text of the prompts met so far, which are prompts again whatever follows them. */
export function parsePrompt(untrimmed: string, earlier = new Set<string>()): Prompt | undefined {
  if (untrimmed.length > 4096 || NEVER.test(untrimmed)) return undefined;
  const line = untrimmed.trim().replace(/^\^C|^`{1,4}|`{1,4}:?$/g, '');
  if (NEVER.test(line)) return undefined;
  for (const {shape, sure = false} of SHAPES) {
    const found = shape.exec(line)?.groups;
    if (!found) continue;
    const {text = '', host} = found;
    const lead = line.slice(0, line.length - text.length);
    const command = parseCommand(sure ? text : text.replace(/ (?:<?=+|-{3,}|#+)$/, ''));
    if (!sure && !isKnownCommand(command.words) && !earlier.has(lead)) continue;
    if (lead !== '') earlier.add(lead);
    return {...command, host: host === 'localhost' ? undefined : host, lead, sure};
  }
  return undefined;
}
