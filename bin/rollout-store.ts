#!/usr/bin/env node
import { createRequire } from 'node:module';
import './local-commands.ts';
import { runProgram } from '../clients/cli/program.ts';

await runProgram(createRequire(import.meta.url)('rollout-store/package.json').version);
