-- Runs one script and reads its result. Returns a function that gives (status, message) or (nil, error).
local environment_bytecode, call_module, max_message_bytes = ...
local env, as_text, as_divisor = load(environment_bytecode, "=sandbox", "b")(call_module)

local lower, match, sub = string.lower, string.match, string.sub

-- Best to worst, as Argo CD ranks them.
local RANK = { Healthy = 1, Suspended = 2, Progressing = 3, Missing = 4, Degraded = 5, Unknown = 6 }
local INVALID_RANK <const> = 7
local ROLE = { status = "status", healthy = "flag", health = "flag", message = "message" }
-- Argo CD's wording, which its health_test.yaml files compare.
local INVALID_STATUS = "Lua returned an invalid health status"

local function role_of(key)
  return type(key) == "string" and ROLE[lower(key)]
end

local function has_status(result)
  if type(result) ~= "table" then return false end
  for key in next, result do
    if role_of(key) then return true end
  end
  return false
end

-- Argo CD passes the result through JSON, so what JSON cannot hold is an error there.
local function require_json(value, depth)
  if type(value) == "function" then error("the result holds a function", 0) end
  if type(value) ~= "table" then return end
  if depth > 100 then error("the result contains itself or is nested too deeply", 0) end
  local named, others = 0, 0
  for key, item in next, value do
    if type(key) == "string" then named = named + 1 else others = others + 1 end
    require_json(item, depth + 1)
  end
  if others > 0 and (named > 0 or others ~= #value) then error("the result has mixed or sparse keys", 0) end
end

-- Keys match in any case, so several can compete. The worst wins.
local function read_status(result, from_evaluate)
  if type(result) ~= "table" then
    if result == nil and not from_evaluate then return "", "" end
    error((from_evaluate and "evaluate()" or "the script") .. " must return a table, not " .. type(result), 0)
  end
  local status, flag, message, mistyped_flag, mistyped_text
  for key, value in env.pairs(result) do
    local role = role_of(key)
    if role == "flag" and type(value) == "boolean" then
      flag = value and flag ~= false
    elseif role == "flag" then
      mistyped_flag = key .. " must be a boolean, not " .. type(value)
    elseif role and type(value) ~= "string" then
      mistyped_text = key .. " must be a string, not " .. type(value)
    elseif role == "message" then
      message = value
    elseif role == "status" and (status == nil or (RANK[value] or INVALID_RANK) > (RANK[status] or INVALID_RANK)) then
      status = value
    end
  end

  if flag == nil and not from_evaluate then require_json(result, 1) end
  if mistyped_flag and (status == nil or status == "Healthy") then error("the result's " .. mistyped_flag, 0) end
  if mistyped_text then
    if flag ~= nil or from_evaluate then error("the result's " .. mistyped_text, 0) end
    return "", ""
  end
  message = sub(message or "", 1, max_message_bytes + 1)
  if flag == false and (status == "Healthy" or not RANK[status]) then return "Degraded", message end
  if RANK[status] then return status, message end
  if status == nil then
    if flag then return "Healthy", message end
    if next(result) == nil or #result > 0 then return "", "" end
    if from_evaluate then return "Degraded", message end
  end
  return "Unknown", INVALID_STATUS
end

local function last(...)
  local count = select("#", ...)
  if count > 0 then return (select(count, ...)) end
end

local function run(bytecode, variables)
  for name, value in next, variables do env[name] = value end
  local body = load(bytecode, "=script", "b", env)(as_text, as_divisor)
  local result = last(body())
  -- An Argo CD script may have a helper named evaluate, so what the body returns comes first.
  if type(env.evaluate) ~= "function" or has_status(result) then return read_status(result, false) end
  env.obj = variables.obj
  return read_status(env.evaluate(env.obj), true)
end

-- Names the script's own line, even when the error arose in the sandbox's code.
local function locate(problem)
  if type(problem) == "number" then problem = as_text(problem) end
  if type(problem) ~= "string" then problem = "error() was called with a " .. type(problem) end
  problem = sub(problem, 1, max_message_bytes)
  local line, text = match(problem, "^script:(%d+): (.*)")
  if line then return "line " .. line .. ": " .. text end
  problem = match(problem, "^sandbox:%d+: (.*)") or problem
  for level = 2, 30 do
    local frame = debug.getinfo(level, "Sl")
    if frame and frame.source == "=script" then return "line " .. frame.currentline .. ": " .. problem end
  end
  return problem
end

return function(bytecode, variables)
  local succeeded, status, message = xpcall(run, locate, bytecode, variables)
  if succeeded then return status, message end
  return nil, status
end
