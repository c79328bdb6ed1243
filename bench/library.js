// A user of the library who looks at every connection and keeps none.
import {explainEach} from '../dist/index.js';

let faults = 0;
for await (const {findings} of (await explainEach([process.argv[2]])).connections) faults += findings.length;
console.log(faults);
