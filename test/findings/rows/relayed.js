// `explain` on real proxies, with the backend down and up.
import {beside} from '../twins.js';

const {faulty} = beside('', 'test/fixtures/hosts/proxy.backend-down', 36352);
const {healthy} = beside('', 'test/fixtures/hosts/proxy.tour', undefined, 36244);

export const ROWS = {'upstream-failed': {told: 'likely fault on back1', faulty, healthy}};
