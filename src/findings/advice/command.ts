import {quote} from 'shell-quote';
import {type Address, type Family, familyOf} from '../../base/address.ts';
import {hasPorts, protocolName} from '../../base/protocols.ts';
import type {Header, MissedEntry} from '../../dataplane/walk.ts';
import type {Table} from '../../model/rule.ts';

/** A line for the shell, in backticks and with none inside, which is how every output tells it from prose. */
export type Command = `\`${string}\``;

type Word = string | number;

/** No shell gives these a meaning. shell-quote would put a backslash before each colon of an IPv6 address. */
const PLAIN = /^[\w./:-][\w./:,@=+-]*$/;
/** A backtick would end the command, and the outputs replace what a terminal would obey. */
const UNPRINTABLE = /[`\p{C}\p{Zl}\p{Zp}]/u;

const inOctal = (text: string): string => [...Buffer.from(text)].map(byte => `\\${byte.toString(8)}`).join('');

/** One argument, whatever it holds. Also for a name in the prose of a fix, where it cannot pass for a command. */
export function quoted(word: Word): string {
  const text = String(word);
  if (PLAIN.test(text)) return text;
  return UNPRINTABLE.test(text) ? `"$(printf '${inOctal(text)}')"` : quote([text]);
}

/** Each value becomes one argument, or part of one, and a list becomes one for each item. */
export function sh(literal: TemplateStringsArray, ...values: readonly (Word | readonly Word[])[]): Command {
  return `\`${String.raw(literal, ...values.map(value => [value].flat().map(quoted).join(' ')))}\``;
}

/** Changes to a node, as one line that stops at the first that fails. */
export const on = (node: string, ...commands: readonly Command[]): string =>
  `On ${quoted(node)}: \`${commands.map(command => command.slice(1, -1)).join(' && ')}\`.`;

/** Plain `iptables` may stand for the other back end, where a new rule would change nothing. */
export const iptablesOf = (backend: Exclude<Table['backend'], 'nftables'>, family: Family): string =>
  family === 6 ? backend.replace('iptables', 'ip6tables') : backend;

// Each of these tools shows only IPv4 unless it is told otherwise.

export const showRules = (like: Address, ...options: string[]): Command =>
  sh`${[`${iptablesOf('iptables', familyOf(like))}-save`, ...options]}`;

export const showLegacyRules = (like: Address): Command => sh`${iptablesOf('iptables-legacy', familyOf(like))}-save`;

export const showRoutes = (like: Address): Command => (familyOf(like) === 6 ? sh`ip -6 route` : sh`ip route`);

export const showConntrack = (like: Address): Command =>
  familyOf(like) === 6 ? sh`conntrack -L -f ipv6` : sh`conntrack -L`;

export const restartPlugin = (node: string): string =>
  `Restart the network plugin's agent on ${quoted(node)}. Until it is back, pods may not start there, and their traffic to other nodes may pause.`;

export const resync = (node: string): string =>
  `If a second look shows the same, read the log of kube-proxy on ${quoted(node)} and restart it. Open connections and the rules stay meanwhile, but load balancers' health checks of the node fail.`;

/**
 * `conntrack -D` deletes all that fits its options, in every zone. So they name both ends of the flow as it came, and
 * the server that it is wrongly sent to.
 */
export function forgetFlow(node: string, {protocol, src, sport, dst, dport}: Header, server: Address): string {
  const options = [
    ...(familyOf(dst) === 6 ? ['-f', 'ipv6'] : []),
    ...['-p', hasPorts(protocol) ? protocolName(protocol) : protocol, '-s', src, '-d', dst],
    ...(sport === null || dport === null ? [] : ['--sport', sport, '--dport', dport]),
  ];
  return `${on(node, sh`conntrack -D ${options} --reply-src ${server}`)} That ends this one flow, and its next packet goes by the rules.`;
}

export const TRACK_BOTH_WAYS: Readonly<Record<MissedEntry['cause'], string>> = {
  zone: 'Have both directions of the connection put in one conntrack zone, in whatever loads these rules.',
  untracked:
    'NAT needs conntrack in both directions. Have this traffic left out of the rule that exempts it, in whatever loads that rule.',
};
