// What a word in a file's name, a folder's name or a caption may stand for.
import {usualKind} from '../../model/devices.ts';

const USUAL_INTERFACE =
  /^(?:lo|any|(?:eth|em|wlan|bond|team|tun|tap|ppp|ib|gre|gnv|vlan|vxlan|geneve)\d+(?:\.\d+)?|(?:en|wl)(?:[osdP]\d|p\d+s\d|x[\da-f]{12})[a-z\d]*(?:\.\d+)?|(?:cali|lxc|eni|azv)[\da-f]+|veth[-_]?\w+|[lw]an\d*|br-(?:int|ex|lan)|cilium_(?:host|net|geneve)|genev_sys_\d+|vxlan_sys_\d+)$/;
const TOOLS =
  'ip6?|addr(?:ess(?:es)?)?|links?|interfaces?|routes?|routing|rules?(?:et)?|neigh(?:bou?rs?)?|arp|bridge|fdb|sysctls?|ip6?tables\\w*|legacy|nft(?:ables)?|nat|filter|mangle|raw|ipsets?|ipvs(?:adm)?|conntrack|ifconfig|netstat|nstat|dmesg|tcpdumps?|tshark|ps|ls|inspect|ufw|status|zones|save|list|show|get|dev|tables?|all|(?:ip)?v[46]';
const TOPICS =
  'net(?:work(?:ing)?|filter)?|firewall[ds]?|kernel|system(?:info|logs)?|connections|stats?|counters|state|dumps?|p?caps?|captures?|packets|traffic|traces?|out(?:put)?|logs?|terminal|paste|report|resources|data|files|te?mp|downloads|desktop|documents|stdin|fd|proc|sys|cmd|commands|sos|conf(?:ig)?|attachments';
const CIRCUMSTANCES =
  'before|after|old|new|good|bad|ok|working|broken|fail(?:ed|ing|ure)?|timeouts?|issue|bug|case|test|try|run|step|attempt|part|day|port|tcp|udp|https?|v|calico|flannel|cilium|weave|docker|podman|centos|rhel|ubuntu|debian|a[rm][md]';
const TOPIC_WORD = new RegExp(`^(?:${TOOLS}|${TOPICS}|)$`, 'i');
const PLAIN_WORD = new RegExp(`^(?:${TOOLS}|${TOPICS}|${CIRCUMSTANCES})\\d*$`, 'i');
const ROLE =
  /^(?:node|host|vm|machine|master|worker|minion|slave|agent|server|client|router|gateway|gw|peer|sender|receiver|pod|container)(\d*)$/i;

export const wordsOf = (name: string): string[] => name.split(/[-_. @]+/);

export const isUsualInterface = (name: string): boolean =>
  USUAL_INTERFACE.test(name) || !['veth', undefined].includes(usualKind(name));

/** It tells what kind of thing a file holds. */
export const isTopic = (word: string): boolean => TOPIC_WORD.test(word);
/** It is a topic or an occasion, and no host even with a digit after it. */
export const isPlainWord = (word: string): boolean => PLAIN_WORD.test(word);
export const isPlainName = (name: string): boolean =>
  wordsOf(name).every(word => /^\d*$/.test(word) || isPlainWord(word));

export const isRole = (word: string): boolean => ROLE.test(word);
export const hasRole = (name: string): boolean => wordsOf(name).some(isRole);

/** As `k8s-worker`, `db-2` and `10.0.0.7` do. */
export const looksLikeHost = (name: string): boolean =>
  hasRole(name) ||
  /^\d+(?:\.\d+){3}$|^ip(?:-\d+){4}/.test(name) ||
  (/^[a-z].*\d$/i.test(name) && !isPlainName(name) && !isUsualInterface(name));

/** The longest of the names that stands in the text as whole words. */
export function nameWithin(text: string, isName: (name: string) => boolean): string | undefined {
  const words = [...text.slice(0, 256).matchAll(/[A-Za-z\d]+/g)];
  const spans = words.flatMap((first, at) =>
    words.slice(at).map(last => text.slice(first.index, last.index + last[0].length)),
  );
  return spans.sort((a, b) => b.length - a.length).find(isName);
}
