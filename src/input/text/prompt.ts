import {startsWithAny} from '../../dumps/dialect.ts';
import {formOf, formWithoutRemark} from '../../dumps/forms.ts';
import {isCommandLine} from '../../dumps/iptables/commands.ts';
import {isSentence} from '../../dumps/paste/prose.ts';
import {asLine, type Command, isKnownCommand, parseCommands, printingCommand} from './command.ts';

export type Prompt = Command & {
  readonly host?: string;
  /** What stands before the command; empty where the command is a heading or a line of a script. */
  readonly lead: string;
  readonly sure: boolean;
  /** Those of the line's commands that change rules. */
  readonly edits: readonly Command[];
};

const HOST = String.raw`(?<host>[A-Za-z\d][\w.-]{0,80})`;
const TEXT = '(?: (?<text>.*))?$';

const OUTPUT_OF =
  "(?:#+ )?(?:(?:Here|This) is |Here's )?(?:[Tt]he )?(?:[Ff]ull )?(?:[Oo]utput|[Rr]esult)s? (?:of|from) ";
/** What follows a command in a heading. */
const HEADING_END = /(?: (?:output|shows|gives))?(?: on [\w .-]{1,40})?(?: \([^()]*\))?(?: ?:| <?=+| -{3,}| #+)?$/;
const REMARK = /\s(?:<[-=]|<<<|[←⬅]|\/\/ ).*|\s\([^()]*\)$/;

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
  // No prompt at all: a script, its echo, Retina, or a heading.
  {
    source: String.raw`(?:\d\. |[-*] )?(?:${OUTPUT_OF})?(?<text>(?:sudo |\/\S{0,40}bin\/|\$\{?IPT|[Ii]p|ifconfig|cat \/(?:proc|sys)\/|arp -|conntrack -(?!-[cdv])|(?:ssh|bridge|kubectl|tcpdump|tshark|nft|sysctl|route|netstat) ).*)$`,
  },
].map(({sure, source}) => ({sure, shape: new RegExp(String.raw`^(?:\(\S{1,40}\) )?${source}`)}));

/** Spares the lines of a large dump from being tried against every shape. */
const NEVER = startsWithAny(
  /-A |:|\t\t|\t(?:chain |}$)|$|(?:TCP|UDP) |\d\d:\d\d:|add \S+ \S|(?:tcp|udp|ipv4) +\d|\[\d+:\d+] | *(?:inet6? |valid_lft|-> )|local \d|Chain |pkts |target | *\d+[KMG]? +\d/,
  /\d[\d.]+[:/]\d+[ /]| *\d+ +(?:=> |[A-Z]+:\/\/)/,
);

/** What follows a prompt that could be nothing else. */
export function behindPrompt(line: string): {readonly text: string; readonly host?: string} | undefined {
  const found = SHAPES.filter(({sure}) => sure)
    .find(({shape}) => shape.test(line))
    ?.shape.exec(line)?.groups;
  return found && {text: found.text ?? '', host: found.host === 'localhost' ? undefined : found.host};
}

/** `earlier` holds the text of the prompts met so far. But for a heading's, they are prompts again whatever follows. */
export function parsePrompt(untrimmed: string, earlier = new Set<string>()): Prompt | undefined {
  if (untrimmed.length > 4096 || NEVER.test(untrimmed)) return undefined;
  const line = untrimmed
    .trim()
    .replace(/^\^C|^`{1,4}(?=[^`]*$)/, '')
    .replace(/^([^`$]{0,40})`+([^`]+)`+(?=[^.]*$|\.$)/, '$1$2');
  if (NEVER.test(line)) return undefined;
  for (const {shape, sure = false} of SHAPES) {
    const found = shape.exec(line)?.groups;
    if (!found) continue;
    const {text = '', host} = found;
    const before = line.slice(0, line.length - text.length);
    const lead = /[#$%>+❯]\s*$|➜/.test(before) || sure ? before : '';
    const typed = text.replace(REMARK, '');
    const commands = parseCommands(sure ? typed : typed.replace(HEADING_END, '').replace(/^Ip/, 'ip'));
    const edits = commands.filter(each => /^ip6?tables/.test(each.words[0] ?? '') && isCommandLine(asLine(each)));
    const command = printingCommand(commands.filter(each => !edits.includes(each)));
    // Prose may begin with a command, and a line of `ip -br link` looks like a prompt.
    const isKnown = edits.length > 0 || (isKnownCommand(command.words) && !isSentence(asLine(command)));
    if (!sure && !isKnown && !earlier.has(lead)) continue;
    if (edits.length === 0 && (formOf(line) ?? formWithoutRemark(line))?.grammar) return undefined;
    if (!/^(?:$|##)/.test(lead)) earlier.add(lead);
    return {...command, host: host === 'localhost' ? undefined : host, lead, sure, edits};
  }
  return undefined;
}
