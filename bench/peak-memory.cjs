// Preloaded into the measured process, which then reports its peak resident size in kilobytes.
process.on('exit', () => require('node:fs').writeSync(3, String(process.resourceUsage().maxRSS)));
