classdef RtdecodeClient < handle
  % Connects a MATLAB or Octave task to rtdecode over HTTP. Copy this file next to your task.
  %
  %   client = RtdecodeClient('http://127.0.0.1:8570/#token=...');  % as `serve` printed it
  %   client.runStart('p01', 'run-1');
  %   client.click();                  % only notes the time, so it is safe in a frame loop
  %   state = client.sync();           % sends what was noted, and returns the latest belief
  %
  % Inputs are kept until the service has them, so it may start late or restart.

  properties
    clock              % gives seconds. With Psychtoolbox: client.clock = @GetSecs;
    options            % weboptions, such as Timeout, or CertificateFilename for https
  end

  properties (SetAccess = private)
    state = []         % the latest `state` output. Its status is 'stale' if the last sync failed
    strategy = []      % the latest `strategy` output
    connected = false
  end

  properties (Access = private)
    url
    sender
    kept = {}
    numbered = 0
    warned = false
  end

  methods
    function self = RtdecodeClient(link)
      parts = regexp(char(link), '^(https?://[^/#]+)/?#token=(.+)$', 'tokens', 'once');
      if isempty(parts)
        error('rtdecode:link', 'Give the address that rtdecode serve printed, with its #token=.');
      end
      self.url = [parts{1} '/inputs?token=' parts{2}];
      self.options = weboptions('Timeout', 2, 'ContentType', 'text');
      [~, unique_name] = fileparts(tempname());  % rand would repeat itself, and disturb the task's
      self.sender = ['matlab-' unique_name];
      started = tic();
      self.clock = @() toc(started);
    end

    function runStart(self, participant, name)
      self.send('run_start', 'participant', num2str(participant), 'run', num2str(name));
    end

    % Each of these takes a time on `clock`, by default now, and then any other fields.
    function trigger(self, varargin)
      self.event('trigger', varargin{:});
    end

    function episodeStart(self, varargin)
      self.event('episode_start', varargin{:});
    end

    function click(self, varargin)
      self.event('click', varargin{:});
    end

    function stepEnd(self, varargin)
      self.event('step_end', varargin{:});
    end

    function episodeEnd(self, varargin)
      self.event('episode_end', varargin{:});
    end

    function runEnd(self, varargin)
      self.event('run_end', varargin{:});
    end

    function send(self, type, varargin)
      % Notes any input of the protocol, given as its type and then name, value pairs.
      message = struct('type', type, 'sender', self.sender, 'seq', self.numbered + 1);
      for i = 1:2:numel(varargin)
        message.(varargin{i}) = varargin{i + 1};
      end
      self.kept{end + 1} = jsonencode(message);
      self.numbered = self.numbered + 1;
    end

    function state = sync(self)
      % Waits for one HTTP request, so call it where a pause does no harm. It throws no error.
      self.post();
      while self.connected && ~isempty(self.kept)
        self.post();
      end
      state = self.state;
    end
  end

  methods (Access = private)
    function event(self, type, time, varargin)
      if nargin < 3
        time = feval(self.clock);
      end
      self.send(type, 'time', time, varargin{:});
    end

    function post(self)
      count = min(numel(self.kept), 100);
      hello = struct('type', 'hello', 'name', 'MATLAB', 'sender', self.sender, ...
                     'acked', self.numbered - numel(self.kept));
      batch = ['[' strjoin([{jsonencode(hello)}, self.kept(1:count)], ',') ']'];
      try
        reply = jsondecode(webwrite(self.url, 'json', batch, self.options));
        receipts = reply.receipts;
      catch failure
        self.fail(failure.message);
        return
      end
      self.kept(1:count) = [];
      self.connected = true;
      self.warned = false;
      self.state = reply.state;
      self.strategy = reply.strategy;
      for i = 1:numel(receipts)
        if ~isempty(receipts(i).refusal)
          warning('rtdecode:refused', '%s', receipts(i).refusal);
        end
      end
    end

    function fail(self, cause)
      self.connected = false;
      if ~isempty(self.state)
        self.state.status = 'stale';
      end
      if ~self.warned
        self.warned = true;
        warning('rtdecode:away', 'Inputs are kept for later. Is the service running, and the token right? (%s)', ...
                regexprep(cause, 'token=\S+', 'token=...'));
      end
    end
  end
end
