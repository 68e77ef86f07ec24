-- Slurm's cli_filter, for CliFilterPlugins=lua. It sizes the requests of sbatch as the `resize` key of headroom's
-- policy says. Whatever is wrong with headroom, the job goes as written within half a second.
local PATH = "/usr/local/bin:/usr/bin:/bin" -- must lead to headroom, scontrol, sinfo, timeout and cat
local WAIT_SECONDS = 0.4

local VALUES = {
  "job-name", "partition", "account", "qos", "comment", "clusters", "mem", "mem-per-cpu", "mem-per-gpu", "time",
  "time-min", "deadline", "signal", "gres", "gpus", "wrap",
}
local COUNTS = {"nodes", "ntasks", "ntasks-per-node", "cpus-per-task"}
local SETTABLE = {mem = true, ["mem-per-cpu"] = true, time = true}

local function quote(text)
  return "'" .. text:gsub("'", "'\\''") .. "'"
end

local function given(options, key)
  local ok, value = pcall(function() return options[key] end)
  if ok and type(value) == "string" and value ~= "" and value ~= "unset" then
    return value
  end
end

local function words_for(options)
  local words = {}
  for _, key in ipairs(VALUES) do
    words[#words + 1] = given(options, key) and quote("--" .. key .. "=" .. options[key])
  end
  for _, key in ipairs(COUNTS) do
    words[#words + 1] = (given(options, key) or ""):match("^[1-9]") and quote("--" .. key .. "=" .. options[key]) or nil
  end
  words[#words + 1] = given(options, "exclusive") and "--exclusive"
  words[#words + 1] = given(options, "no-requeue") and "--no-requeue"
  words[#words + 1] = given(options, "requeue") == "set" and "--requeue" or nil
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
    elseif key == "note" and not (given(options, "quiet") or "0"):match("[1-9]") then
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
