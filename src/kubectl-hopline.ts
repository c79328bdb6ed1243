#!/usr/bin/env node
// Its name is all that differs: see base/command-name.ts.
import './cli.ts';
