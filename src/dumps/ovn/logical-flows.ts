// ovn-sbctl lflow-list, with or without --uuid.
import {startsWithAny} from '../dialect.ts';
import {type OvnListing, ovnCommand} from './listing.ts';

const DATAPATH = /^Datapath: (?:"([^"]*)".* )?\(?[\da-f-]{36}\)? +Pipeline: (?:in|e)gress/;
const START = /^(?:uuid=0x([\da-f]{1,8}), )?table= ?\d+ *\(([\w-]+) *\), priority= *(\d+) *, match=\(/;
const BETWEEN = '), action=(';

export const logicalFlows: OvnListing = {
  name: 'ovn-sbctl lflow-list',
  claims: startsWithAny(DATAPATH, START),
  grammar: {isWhole: head => START.test(head) && head.endsWith(')'), marksOnly: true},
  command: ovnCommand('lflow-list'),
  open({flows}) {
    let datapath: string | undefined;
    return (line, place) => {
      const [start, uuid, stage, priority] = START.exec(line) ?? [];
      if (!start) {
        const heading = DATAPATH.exec(line);
        if (heading) datapath = heading[1];
        return heading !== null;
      }
      const between = line.indexOf(BETWEEN);
      if (between < 0 || !line.endsWith(')')) return 'this logical flow is cut short';
      flows.push({
        cookie: uuid ? Number.parseInt(uuid, 16) : undefined,
        datapath,
        stage,
        priority: Number(priority),
        match: line.slice(start.length, between),
        actions: line.slice(between + BETWEEN.length, -1),
        place,
      });
      return true;
    };
  },
};
