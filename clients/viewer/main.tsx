import { render } from 'preact';
import { App } from './app.tsx';
import { followPlace } from './place.ts';
import { onShortcut } from './shortcuts.ts';

addEventListener('keydown', onShortcut);
followPlace(() => render(<App />, document.body));
