// Matches on what the node knows about a packet: its mark, connection, route, sets and bridge ports.
import {CtState, type Field, type Test} from '../../../model/rule.ts';
import {CT_DIRECTIONS, CT_STATES, CT_STATUSES, readBits, readNamed} from '../../rules/names.ts';
import {hasAnyBit, hidden, is, isAmong, toMatch, Unreadable} from '../../rules/steps.ts';
import {readProtocol} from '../../rules/values.ts';
import {type MatchExtension, matchesMasked, type OptionReader, readMasked} from '../extension.ts';
import {isInterface, readHosts} from './basic.ts';
import {ports} from './packet.ts';

const markMatch = (name: string, field: 'mark' | 'ctMark'): MatchExtension => ({
  options: {mark: text => matchesMasked(field, readMasked(text))},
  listed: [[new RegExp(`(?:${name}|${name.toUpperCase()}) match +(!?) ?(\\S+)`), `-m ${name} $1--mark $2`]],
});

const protocol: OptionReader = value => is('protocol', readProtocol(value));
const direction: OptionReader = value => is('ctDirection', readNamed(value, CT_DIRECTIONS));

const address =
  (field: Field): OptionReader =>
  (value, _, context) =>
    is(field, readHosts(value, context));

const TRACKED = toMatch(hasAnyBit('ctState', CtState.New | CtState.Established | CtState.Related), '-m conntrack');

const addressType =
  (field: 'saddrType' | 'daddrType'): OptionReader =>
  (value, options) => {
    const limit = options.has('limit-iface-in') ? 'OnIif' : options.has('limit-iface-out') ? 'OnOif' : '';
    return isAmong(`${field}${limit}`, value.toLowerCase().split(','));
  };

const matchSet: OptionReader = (value, options) => {
  if (options.has('return-nomatch')) return hidden(false, '--return-nomatch is not modelled');
  const [name, flags = ''] = value.split(' ');
  const sides = flags.split(',');
  if (!sides.every(side => side === 'src' || side === 'dst')) throw new Unreadable('it names neither src nor dst');
  return {kind: 'inIpset', name, sides};
};

const hasPort = (field: Field): Test => ({kind: 'all', of: [toMatch(is(field, ''), 'a bridge port', true)]});

export const NODE_MATCHES: Record<string, MatchExtension> = {
  mark: markMatch('mark', 'mark'),
  connmark: markMatch('connmark', 'ctMark'),
  'conntrack state': {
    options: {
      'state ctstate': value => hasAnyBit('ctState', readBits(value, CT_STATES)),
      ctstatus: value => hasAnyBit('ctStatus', readBits(value, CT_STATUSES)),
      ctproto: protocol,
      ctdir: direction,
      ctorigsrc: address('ctOriginalSaddr'),
      ctorigdst: address('ctOriginalDaddr'),
      ctreplsrc: address('ctReplySaddr'),
      ctrepldst: address('ctReplyDaddr'),
      ctorigsrcport: ports('ctOriginalSport'),
      ctorigdstport: ports('ctOriginalDport'),
      ctreplsrcport: ports('ctReplySport'),
      ctrepldstport: ports('ctReplyDport'),
      ctexpire: () => hidden(true, 'no dump shows when the conntrack entry expires'),
    },
    // Without an entry, only a test of the state can succeed, however the others are negated.
    whole: options => (options.has('state') || options.has('ctstate') ? undefined : TRACKED),
    listed: [
      [/(! )?state (\S+)/, '-m state $1--state $2'],
      [/(! )?(ct(?:state|status|proto|dir|expire|(?:orig|repl)(?:src|dst)(?:port)?)) +(\S+)/, '-m conntrack $1--$2 $3'],
    ],
  },
  addrtype: {
    options: {
      'src-type': addressType('saddrType'),
      'dst-type': addressType('daddrType'),
      'limit-iface-in limit-iface-out': null,
    },
    listed: [
      [/ADDRTYPE match/, '-m addrtype'],
      [/(src|dst)-type (!?)(\S+)/, '$2--$1-type $3'],
      [/limit-(in|out)/, '--limit-iface-$1'],
    ],
  },
  set: {
    options: {'match-set set': matchSet, 'return-nomatch update-counters update-subcounters': null},
    listed: [
      [/(! )?match-set (\S+) (\S+)/, '-m set $1--match-set $2 $3'],
      [/(! )?(return-nomatch|update-counters|update-subcounters)/, '$1--$2'],
      [/(! )?((?:packets|bytes)-(?:eq|lt|gt) \d+)/, '$1--$2'],
    ],
  },
  physdev: {
    options: {
      'physdev-in': value => isInterface('physdevIn', value),
      'physdev-out': value => isInterface('physdevOut', value),
      'physdev-is-in': () => hasPort('physdevIn'),
      'physdev-is-out': () => hasPort('physdevOut'),
      'physdev-is-bridged': () => is('bridged', 1),
    },
    listed: [
      [/PHYSDEV match/, '-m physdev'],
      [/((?:! +)?--physdev-(?:is-\w+|(?:in|out) \S+))/, '$1'],
    ],
  },
  rpfilter: {
    options: {'loose validmark accept-local invert': null},
    whole(options, text) {
      const loose = options.has('loose') ? 'Loose' : '';
      const byMark = options.has('validmark') ? 'ByMark' : '';
      return toMatch(is(`reversePath${loose}${byMark}`, 1), text, options.has('invert'));
    },
    listed: [
      [/rpfilter/, '-m rpfilter'],
      [/(loose|validmark|accept-local|invert)/, '--$1'],
    ],
  },
  ipvs: {
    options: {
      ipvs: () => is('ipvs', 1),
      vaddr: address('ctOriginalDaddr'),
      vport: ports('ctOriginalDport'),
      vproto: protocol,
      vdir: direction,
      vmethod: value => hidden(value === 'MASQ', 'IPVS mostly forwards by NAT'),
    },
    whole: options => (options.has('ipvs') ? undefined : toMatch(is('ipvs', 1), '-m ipvs')),
    listed: [
      [/(! )?ipvs/, '-m ipvs $1--ipvs'],
      [/(! )?(vaddr|vportctl|vport|vproto|vdir|vmethod) +(\S+)/, '-m ipvs $1--$2 $3'],
    ],
  },
  // The link layer's kind of destination follows that of the IP address.
  pkttype: {
    options: {
      'pkt-type': value =>
        /^(unicast|host)$/.test(value) ? is('daddrType', 'unicast', 'local') : is('daddrType', value),
    },
    listed: [[/PKTTYPE (!?)= (\S+)/, '-m pkttype $1--pkt-type $2']],
  },
};
