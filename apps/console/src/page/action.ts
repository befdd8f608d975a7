import { el, fill, problem } from './dom.js';

export interface Action {
  readonly label: string;
  /** If given, the action is one that cannot be undone, and runs only once this is confirmed. */
  readonly question?: string;
  /** Resolves to what was done. A rejection leaves the controls for another try. */
  run(): Promise<string>;
}

/** Inputs and a button for each action. Once an action succeeds, its result takes their place. */
export function actionForm(inputs: readonly Node[], actions: readonly Action[]): HTMLElement {
  const result = el('div', { role: 'status' });
  const buttons = actions.map((action) => {
    const className = action.question ? 'danger' : 'primary';
    const type = action.question ? 'button' : 'submit';
    return el('button', { className, type, onclick: () => perform(action) }, action.label);
  });
  const controls = el('fieldset', '', ...inputs, ...buttons);
  const form = el('form', { onsubmit: (event) => event.preventDefault() }, controls);

  async function perform({ question, run }: Action): Promise<void> {
    if (!(question ? confirm(question) : form.reportValidity())) return;
    controls.disabled = true;
    try {
      fill(result, el('p', 'done', await run()));
      form.remove();
    } catch (error) {
      fill(result, problem(error));
      controls.disabled = false;
    }
  }

  return el('div', 'actions', form, result);
}
