// A director with its real servers, and a host on a bond with a VLAN.
import {balanced, onBond} from '../../hosts/links.js';
import {captured, varied} from '../twins.js';

export const ROWS = {
  'vip-missing': varied('shown fault on real2', [false, true], hasAddress => captured(balanced({hasAddress}))),
  'wrong-vlan': varied('shown fault on host', [200, 100], tag => captured(onBond({tag}))),
  'bond-standby': varied('likely fault on host', ['eth2', 'eth1'], port => captured(onBond({port}))),
};
