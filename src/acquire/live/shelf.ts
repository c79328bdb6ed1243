import {Paths} from '../../base/paths.ts';
import type {Summary} from '../../correlate/connections/summary.ts';
import {Archive} from '../../correlate/recorded.ts';
import {Traffic} from '../../correlate/traffic.ts';
import {reportOf} from '../../view/explain.ts';
import type {Report} from '../../view/report.ts';
import {unrivalled} from './absent-rivals.ts';
import type {Reading} from './node-watch.ts';
import type {Tables} from './tables.ts';

const MOST_CONNECTIONS = 4096;

/** Copies of connections, with the state that they are to be explained by. */
export class Shelf {
  private readonly archive = new Archive();
  private readonly pointCount: number;

  /** With `isPatchy`, for a time in which the capture missed frames. */
  constructor(
    private readonly tables: Tables,
    readonly reading: Reading,
    private readonly isPatchy: boolean,
  ) {
    this.pointCount = tables.correlator.points.all.length;
  }

  suits(reading: Reading): boolean {
    return (
      reading === this.reading &&
      this.tables.correlator.points.all.length === this.pointCount &&
      this.archive.size < MOST_CONNECTIONS
    );
  }

  /** The report on copies of those connections, in their order. `until` is how far the captures are known to have run. */
  add(originals: readonly Summary[], until: number): Report {
    const {correlator, intake} = this.tables;
    const [{cluster, linesAround}, captures, first] = [this.reading, [...intake.captures], this.archive.size];
    const recorded = this.archive.add(correlator.recorded(captures), originals, until);
    const {points} = correlator;
    const evidence = {
      captures,
      points,
      cluster,
      linesAround,
      paths: new Paths(),
      placements: [],
      problems: [],
      inputFiles: [],
    };
    const ids = originals.map((_, index) => first + index);
    const isSure = unrivalled(correlator.tracker, originals, first);
    return reportOf(evidence, new Traffic({...recorded, isPatchy: this.isPatchy}, cluster), ids, isSure);
  }
}
