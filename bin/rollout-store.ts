#!/usr/bin/env node
import './local-commands.ts';
import { runProgram } from '../clients/cli/program.ts';

await runProgram();
