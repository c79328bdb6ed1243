import {createRequire} from 'node:module';
import {basename} from 'node:path/posix';
import {startsWithAny} from '../../dumps/dialect.ts';

/** Where a command ran. A `namespace` or container is `on` the host that was reached before it, or else the prompt's. */
export type Target = {readonly kind: 'host' | 'pod' | 'namespace'; readonly name: string; readonly on?: string};
export type Command = {readonly words: readonly string[]; readonly target?: Target};

/** Strict enough that no line of a dump, such as nft's `ip saddr`, and little prose passes for a command. */
const KNOWN = startsWithAny(
  /ip (?:-\S+ )*(?:a|addr|address|r|ro|route|ru|rule|l|link|n|neigh|neighbou?r)(?: |$)/,
  /ip (?:-\S+ )*x(?:frm)? (?:state|s|policy|pol|p)(?: |$)|wg(?:$| show(?:conf)?(?: |$))/,
  /bridge (?:-\S+ )*(?:fdb|link)\b/,
  /(?:kubectl|k|oc) (?:-|get |describe |logs )/,
  /(?:nft|ipset) (?:-|list|save|monitor)/,
  /(?:tcpdump|tshark|xtables-monitor|ip6?tables(?:-legacy|-nft)?(?:-save)?|ipvsadm(?:-save)?|route|netstat|arp|conntrack|nstat|dmesg|journalctl|ss)(?: [-|>]|$)/,
  /(?:docker|podman) (?:container )?(?:ps|inspect|(?:network|service) (?:ls|inspect))(?: |$)/,
  /ovs-(?:vs|of|dp|app)ctl (?:-|show|list|find|dump-|dpctl\/|bridge\/|fdb\/)|ovn-appctl .*ct-zone-list/,
  /ovn-[ns]bctl (?:-\S+ )*(?:show|list|[a-z-]+-list)(?: |$)/,
  /cilium(?:-dbg)? (?:bpf|status|config|version|monitor|(?:service|endpoint|identity|node|policy) (?:list|get|selectors))(?: |$)|hubble observe/,
  /tc (?:-\S+ )*filter (?:show|list)\b/,
  /ufw status|firewall-cmd --list-all/,
  /ifconfig(?: \S+)?$/,
  /sysctl (?:-|net\.)/,
  /(?:cat|grep .*) \//,
);
const CAPTURES = /(?:^|[ /])(?:tcpdump|tshark) -|^(?:tcpdump|tshark)\b/;
const KUBECTL = new Set(['kubectl', 'k', 'oc']);

export function isKnownCommand(words: readonly string[]): boolean {
  const line = words.join(' ').replace(/^; /, '');
  const siftsCapture = CAPTURES.test(line) && words.includes('|');
  return KNOWN.test(line) || siftsCapture;
}

/** The commands of `a; b` or `a && b`. */
export function parseCommands(text: string): Command[] {
  const parts: string[][] = [[]];
  for (const word of shellWords(text)) {
    if (word === ';' || word === '&&') parts.push([]);
    else parts.at(-1)?.push(word);
  }
  return parts.map(words => unwrap(words, undefined));
}

/**
 * Of several commands, only a sole known one says what the output is. A capture keeps the commands after it, which may
 * have picked its lines. Its words begin with `;` if another tool's output may stand beside its own.
 */
export function printingCommand(commands: readonly Command[]): Command {
  if (commands.length === 1) return commands[0];
  const known = commands.filter(({words}) => isKnownCommand(words));
  const at = commands.findIndex(({words}) => CAPTURES.test(words.join(' ')));
  if (at < 0) return known.length === 1 ? known[0] : {words: []};
  const words = commands.slice(at).flatMap(each => [';', ...each.words]);
  return known.some(each => each !== commands[at]) ? {words} : {...commands[at], words: words.slice(1)};
}

/** The command as a dump's line has it: in double quotes where needed, and up to any redirection. */
export function asLine({words}: Command): string {
  const end = words.findIndex(word => /^[<>|(]/.test(word));
  const own = end < 0 ? words : words.slice(0, words[end - 1] === '2' ? end - 1 : end);
  return own.map(word => (/[\s"]|^$/.test(word) ? `"${word.replace(/["\\]/g, '\\$&')}"` : word)).join(' ');
}

function shellWords(text: string): string[] {
  if (!/["'\\|;&<>#()]/.test(text)) return text.split(/\s+/).filter(Boolean);
  const {parse}: typeof import('shell-quote') = createRequire(import.meta.url)('shell-quote');
  try {
    const words = parse(text.replace(/ 2>&1| 2> ?\/dev\/null/g, ''), name => `$${name}`).flatMap(entry => {
      if (typeof entry === 'string') return entry;
      return 'comment' in entry ? [] : 'pattern' in entry ? entry.pattern : entry.op;
    });
    return words.at(-1) === '&' ? words.slice(0, -1) : words;
  } catch {
    return text.split(/\s+/);
  }
}

/** A command may be given to ssh or sh as one word, with a pipe after it. */
const unquoted = ([first = '', ...rest]: readonly string[], split: typeof shellWords): readonly string[] =>
  rest.length === 0 || /^[|<>&]/.test(rest[0]) ? [...split(first), ...rest] : [first, ...rest];

/** Takes off sudo, ssh, kubectl exec and the like, keeping where they led. `split` reads a command that is one word. */
export function unwrap(words: readonly string[], target: Target | undefined, split = shellWords): Command {
  if (words.length === 0) return {words, target};
  const program = basename(words[0]);
  const operands = (from: number, valued: RegExp): readonly string[] => {
    let index = from;
    while (words[index]?.startsWith('-')) index += valued.test(words[index]) ? 2 : 1;
    return words.slice(index);
  };
  const on = (kind: Target['kind'], name: string | undefined, rest: readonly string[]): Command =>
    unwrap(
      unquoted(rest, split),
      name ? {kind, name, on: target?.kind === 'host' ? target.name : target?.on} : target,
      split,
    );

  // Firewall scripts keep the tool's path in a variable.
  if (/^\$(?:IPT|IPTABLES)$/i.test(program)) return {words: ['iptables', ...words.slice(1)], target};
  if (/^\w+=/.test(words[0])) return unwrap(words.slice(1), target, split);
  if (/^(?:sudo|doas|env|time|nohup|stdbuf|busybox|microk8s|k3s)$/.test(program))
    return unwrap(operands(1, /^-[ug]$/), target, split);
  if (program === 'timeout' || program === 'chroot') return unwrap(operands(1, /^-[sk]$/).slice(1), target, split);
  if (/^(?:ba)?sh$/.test(program) && words[1] === '-c') return unwrap(unquoted(words.slice(2), split), target, split);
  if (program === 'ssh') {
    const [destination, ...rest] = operands(1, /^-[bcEFiJLlmoPpRS]$/);
    return on('host', destination?.split('@').at(-1), rest);
  }
  if (/^(?:docker|podman|nerdctl)$/.test(program) && words[1] === 'exec') {
    const [container, ...rest] = operands(2, /^-[euw]$/);
    return on('namespace', container, rest);
  }
  if (program === 'ip' && words[1] === 'netns' && words[2] === 'exec') return on('namespace', words[3], words.slice(4));
  if (program === 'ip' && /^-n(?:etns)?$/.test(words[1] ?? ''))
    return on('namespace', words[2], ['ip', ...words.slice(3)]);
  if (program === 'nsenter') {
    const pid = /(?:-t|--target)[ =]?(\S+)/.exec(words.join(' '))?.[1];
    return on('namespace', pid && pid !== '1' ? `pid-${pid}` : undefined, operands(1, /^(?:-t|--target)$/));
  }
  const verb = words.findIndex(word => word === 'exec' || word === 'debug');
  if (KUBECTL.has(program) && verb > 0) {
    const [name = '', ...others] = operands(verb + 1, /^(?:-[nc]|--(?:namespace|container|context|image))$/);
    const rest = words.includes('--') ? words.slice(words.indexOf('--') + 1) : others;
    return on(/^nodes?\//.test(name) ? 'host' : 'pod', name.split('/').at(-1), rest);
  }
  return {words: [program, ...words.slice(1)], target};
}
