import { writeFileSync } from 'node:fs';
import { PYTHON_FILES, PYTHON_PACKAGE } from './files.ts';

for (const [name, text] of Object.entries(PYTHON_FILES)) writeFileSync(new URL(name, PYTHON_PACKAGE), text);
