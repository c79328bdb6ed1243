// sysctl; files of /proc/sys and /sys/class/net, as `PATH = VALUE`, from grep, or under a `cat` prompt.
import type {Place} from '../../base/problem.ts';
import type {NodeState} from '../../model/node.ts';
import {dialect, interfaceOf, type Source} from '../dialect.ts';
import {isElision} from '../paste/prose.ts';
import {wordsOf} from '../words.ts';

const NAME = String.raw`(?:(?:net|kernel|vm|fs|dev|abi|debug|user|crypto|sunrpc)\.[\w./@-]+|\/(?:proc\/sys|sys(?!\/fs\/))\/[\w./@-]+)`;
const SETTING = new RegExp(String.raw`^(${NAME})\s?[=:](.*)`);
const IS_NAME = new RegExp(`^${NAME}$`);
const HAIRPIN = /\/([^/]+)\/brport\/hairpin_mode$|\/brif\/([^/]+)\/hairpin_mode$/;
const LISTS_ALL = /^sysctl (?:-e )?(?:-[aAX]|--all|net)(?: 2> ?\S+)?(?= \||$)/;
const GREP = /^ \| e?grep(?: -[Ei]+)* (?!-)((?:(?! \| | -\w).)*)$/;
const BRIDGE_SETTING = 'net.bridge.bridge-nf-call-iptables';
/** The kernel has several hundred `net` settings, and no configuration file sets as many. */
const FEWEST_OF_ALL = 200;

export const sysctl = dialect({
  name: 'sysctl',
  claims: SETTING,
  command: new RegExp(`^(?:cat|sysctl -n)(?: ${NAME})+$`),
  printedBy: /^(?:sysctl|cat|e?grep) /,
  details: /^\s*(?:-?\d+(?:\s+-?\d+)*|cubic|reno|bbr|fq\w*|pfifo_fast)\s*$/,
  mark: /^[a-z/][^\s=:]+/,
  neverRepeats: true,
  grammar: {surplus: /^((?:net|\/)[^\s=:]+ ?[=:] ?\d+(?:\s+\d+)*),?\s+[^\d\s]/},
  open(node, source) {
    const asked = wordsOf(source.command).filter(word => IS_NAME.test(word));
    let lacksBridge = wouldShowBridge(source) && !source.lines.some(line => line.includes('net.bridge.'));
    return (line, place) => {
      if (lacksBridge && line.startsWith('net.')) {
        node.bridgeNetfilterAbsent = place;
        lacksBridge = false;
      }
      const [, name = asked.shift(), value = line] = SETTING.exec(line) ?? [];
      if (name) set(node, name, value.trim(), place);
      return name !== undefined;
    };
  },
});

/** Whether the dump would have the settings of br_netfilter, if the kernel had them. */
function wouldShowBridge({command, partial, lines}: Source): boolean {
  const [listing] = LISTS_ALL.exec(command) ?? [];
  if (listing === undefined) {
    const settings = lines.filter(line => line.startsWith('net.'));
    // They come in the order of the alphabet, so a paste that lost its top has lost them too.
    const reachesTop = settings.some(line => /^net\.core\.(?:bpf|busy|default_qdisc|dev_weight|somaxconn)/.test(line));
    return !partial && reachesTop && settings.length >= FEWEST_OF_ALL;
  }
  if (listing === command) return !partial;
  const [, pattern] = GREP.exec(command.slice(listing.length)) ?? [];
  const wanted = pattern?.replace(/["'\\]/g, '').split('|') ?? [];
  return !lines.some(isElision) && wanted.some(part => BRIDGE_SETTING.includes(part));
}

/** The name that `sysctl` prints. */
export const dottedName = (name: string): string =>
  /^(?:\/proc\/sys|net)\//.test(name)
    ? name.replace('/proc/sys/', '').replace(/[./]/g, mark => (mark === '.' ? '/' : '.'))
    : // BusyBox leaves the dot in a device's name.
      name.replace(/(?<=^net\.ipv[46]\.(?:conf|neigh)\.).+(?=\.[^.]+$)/, device => device.replaceAll('.', '/'));

function set(node: NodeState, name: string, value: string, place: Place): void {
  const port = HAIRPIN.exec(name);
  if (port) interfaceOf(node, port[1] ?? port[2], place).hairpin = {on: value === '1', place};
  const dotted = dottedName(name);
  if (dotted.startsWith('net.') || dotted === 'kernel.osrelease') node.sysctls.set(dotted, {value, place});
}
