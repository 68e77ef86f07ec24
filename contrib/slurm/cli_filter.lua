-- Slurm's cli_filter, for CliFilterPlugins=lua. It sizes the requests of sbatch as the `resize` key of headroom's
-- policy says. Whatever is wrong with headroom, the job goes as written within half a second.
local PATH = "/usr/local/bin:/usr/bin:/bin" -- must lead to headroom, scontrol, sinfo, timeout and cat
local WAIT_SECONDS = 0.4

local OPTIONS = {
  "job-name", "partition", "account", "qos", "comment", "clusters", "wrap", "mem", "mem-per-cpu", "mem-per-gpu", "time",
  "time-min", "deadline", "signal", "gres", "gpus", "nodes", "ntasks", "ntasks-per-node", "cpus-per-task",
}
-- What Slurm gives for an option that is not set.
local NO_TIME = "2982616-04:14:00"
local UNSET = {
  time = NO_TIME, ["time-min"] = NO_TIME, deadline = "Unknown", signal = "0@0", nodes = "1-0", ntasks = "1",
  ["ntasks-per-node"] = "-2", ["cpus-per-task"] = "0", exclusive = "unset", quiet = "0",
}
local SETTABLE = {mem = true, ["mem-per-cpu"] = true, time = true}

local function quote(text)
  return "'" .. text:gsub("'", "'\\''") .. "'"
end

local function given(options, key)
  local ok, value = pcall(function() return options[key] end)
  if ok and type(value) == "string" and value ~= "" and value ~= UNSET[key] then
    return value
  end
end

local function words_for(options)
  local words = {}
  for _, key in ipairs(OPTIONS) do
    local value = given(options, key)
    words[#words + 1] = value and quote("--" .. key .. "=" .. (value == "0?" and "0" or value))
  end
  words[#words + 1] = given(options, "exclusive") and "--exclusive"
  local requeue = given(options, "requeue")
  words[#words + 1] = (requeue == "requeue" or requeue == "no-requeue") and "--" .. requeue or nil
  local script = not given(options, "wrap") and type(options.argv) == "table" and options.argv[1]
  words[#words + 1] = script and "-- " .. quote(script) or nil
  return table.concat(words, " ")
end

-- headroom runs in the background with none of our files, so that not even a process stuck on a dead file server
-- holds sbatch up.
local function ask(options)
  local pipe = io.popen(string.format(
    "PATH=%s; exec </dev/null 2>/dev/null; (headroom filter %s &) | timeout %s cat",
    PATH, words_for(options), WAIT_SECONDS))
  local answer = pipe:read("*a")
  pipe:close()
  return (answer == "end\n" or answer:sub(-5) == "\nend\n") and answer or ""
end

-- The owner's request is kept first. If that fails, nothing is lowered.
local function resize(options)
  local answer = "\n" .. ask(options)
  local kept = answer:match("\ncomment ([^\n]*)")
  if kept then
    options.comment = given(options, "comment") and options.comment .. " " .. kept or kept
  end
  for key, value in answer:gmatch("\n(%S+) ([^\n]*)") do
    if SETTABLE[key] then
      options[key] = value
    elseif key == "note" and not given(options, "quiet") then
      io.stderr:write("headroom: ", value, "\n")
    end
  end
end

function slurm_cli_setup_defaults()
  return slurm.SUCCESS
end

function slurm_cli_pre_submit(options, component)
  if options.type == "sbatch" and component == 0 then
    pcall(resize, options)
  end
  return slurm.SUCCESS
end

function slurm_cli_post_submit()
  return slurm.SUCCESS
end
