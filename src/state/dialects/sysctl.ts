// sysctl; files of /proc/sys and /sys/class/net, as `PATH = VALUE`, from grep, or under a `cat` prompt.
import type {Place} from '../../base/place.ts';
import type {NodeState} from '../node.ts';
import {type Dialect, interfaceOf, wordsOf} from './dialect.ts';

const NAME = String.raw`(?:(?:net|kernel|vm|fs|dev|abi|debug|user|crypto|sunrpc)\.[\w./@-]+|\/(?:proc\/sys|sys)\/[\w./@-]+)`;
const SETTING = new RegExp(String.raw`^(${NAME})\s?[=:](.*)`);
const IS_NAME = new RegExp(`^${NAME}$`);
const HAIRPIN = /\/([^/]+)\/brport\/hairpin_mode$|\/brif\/([^/]+)\/hairpin_mode$/;

export const sysctl: Dialect = {
  name: 'sysctl',
  claims: SETTING,
  command: new RegExp(`^(?:cat|sysctl -n)(?: ${NAME})+$`),
  open(node, source) {
    const asked = wordsOf(source.command).filter(word => IS_NAME.test(word));
    return (line, place) => {
      const [, name = asked.shift(), value = line] = SETTING.exec(line) ?? [];
      if (name) set(node, name, value.trim(), place);
      return name !== undefined;
    };
  },
};

function set(node: NodeState, name: string, value: string, place: Place): void {
  const port = HAIRPIN.exec(name);
  if (port) interfaceOf(node, port[1] ?? port[2], place).hairpin = {on: value === '1', place};
  const dotted = name.startsWith('/proc/sys/')
    ? name.slice('/proc/sys/'.length).replace(/[./]/g, mark => (mark === '.' ? '/' : '.'))
    : // BusyBox leaves the dot in a device's name.
      name.replace(/(?<=^net\.ipv[46]\.(?:conf|neigh)\.).+(?=\.[^.]+$)/, device => device.replaceAll('.', '/'));
  if (dotted.startsWith('net.')) node.sysctls.set(dotted, {value, place});
}
