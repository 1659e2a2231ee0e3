-- Arguments: a prefix for the keys, how many to go round (0 for a new one each time), the body,
-- the number of clients, and the milliseconds over which their first requests are spread.
local prefix, cycle, body
local sent = 0

function init(args)
  prefix, cycle, body = args[1], tonumber(args[2]), args[3]
  local clients, stagger, started = tonumber(args[4]), tonumber(args[5]), 0
  -- wrk sets a timer for every request once this function exists.
  if stagger > 0 then
    function delay()
      started = started + 1
      return started < clients and math.floor(started * stagger / clients) or 0
    end
  end
end

function request()
  sent = sent + 1
  local key = prefix .. "-" .. (cycle > 0 and sent % cycle or sent)
  local headers = { ["Content-Type"] = "application/json", ["X-Account"] = "alice", ["Idempotency-Key"] = key }
  return wrk.format("POST", nil, headers, body)
end

function done(summary)
  local e = summary.errors
  local errors = e.connect + e.read + e.write + e.status + e.timeout
  print(string.format('{"requests":%d,"microseconds":%d,"errors":%d}', summary.requests, summary.duration, errors))
end
