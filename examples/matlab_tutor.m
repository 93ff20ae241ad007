% Two turns of the memory game from MATLAB or Octave, with the decoder's belief after each click.
%
% Start `rtdecode serve --model MODEL`, and put the monitor's address, with its token, in the
% environment variable RTDECODE_URL.

client = RtdecodeClient(getenv('RTDECODE_URL'));
% This player is scripted, so its times are given. A real task leaves them out, or uses GetSecs.
click_times = [1.0, 7.5, 12.1, 13.2, 19.8, 21.0];

client.runStart('p01', 'matlab');
% In the scanner, wait here for the first trigger, and call client.trigger().
client.episodeStart(0);
for click_time = click_times
  client.click(click_time);
  state = client.sync();
  if ~isempty(state) && ~isempty(state.category)
    fprintf('Step %d: %s, %.0f%%\n', state.step, state.category, 100 * state.confidence);
  end
end
client.episodeEnd(22.4);
client.runEnd(22.4);
client.sync();
if ~client.connected
  error('The service did not get the whole run.');
end
