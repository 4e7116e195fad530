import { describe } from 'vitest';
import { describeInBrowser } from './browser.ts';
import { answersSuite } from './suites/answers.ts';
import { attemptsSuite } from './suites/attempts.ts';
import { curvesSuite } from './suites/curves.ts';
import { liveSuite } from './suites/live.ts';
import { placeSuite } from './suites/place.ts';
import { searchSuite } from './suites/search.ts';

describeInBrowser('the views of a run', () => {
  describe('curves', curvesSuite);
  describe('attempts', attemptsSuite);
  describe('search and tables', searchSuite);
  describe('right answers', answersSuite);
  describe('a live store', liveSuite);
  describe('the reader’s place', placeSuite);
});
