-- Builds all that a script can see: an allow-list of Lua 5.4, made to behave as gopher-lua does, and Sveltos' globals.
-- A state serves one evaluation, so the standard tables are changed in place.
local call_module = ...

local type, next, select, tostring, tonumber, error = type, next, select, tostring, tonumber, error
local math_type, tointeger, modf, huge = math.type, math.tointeger, math.modf, math.huge
local find, format, gsub, match, rep, sub = string.find, string.format, string.gsub, string.match, string.rep, string.sub
local concat, sort, unpack, date, time = table.concat, table.sort, table.unpack, os.date, os.time

-- Numbers ------------------------------------------------------------------------------------------------------------

-- Whole floats have no ".0", and the others have the fewest digits that read back the same.
local function text_if_float(value)
  if math_type(value) ~= "float" then return value end
  if value ~= value then return "NaN" end
  if value == huge or value == -huge then return value > 0 and "+Inf" or "-Inf" end
  if tointeger(value) then return format("%d", value) end
  for digits = 15, 17 do
    local text = format("%." .. digits .. "g", value)
    if tonumber(text) == value then return text end
  end
end

local function as_text(value, written)
  local kind = type(value)
  if kind == "string" then return value end
  if kind == "number" then return text_if_float(value) end
  error("attempt to concatenate a " .. kind .. " value" .. (written and " (" .. written .. ")" or ""), 2)
end

local function as_divisor(value)
  return value == 0 and 0.0 or value
end

local function truncated(value)
  return math_type(value) == "float" and modf(value) or value
end

local function to_string(value)
  return tostring(text_if_float(value))
end

local function to_number(value, base)
  if base ~= nil and base ~= 10 and type(value) == "string" then return tonumber(value, base) end
  if type(value) == "string" and find(value, "^[^.xX]*[eE][^.]*$") then return nil end -- an exponent needs a point
  return tonumber(value)
end

math.randomseed(0) -- every replica must reach the same result
math.randomseed = function() end
math.mod, math.atan2 = math.fmod, math.atan
function math.pow(base, exponent) return base ^ exponent end
function math.log10(value) return math.log(value, 10) end
function math.ldexp(mantissa, exponent) return mantissa * 2.0 ^ exponent end

-- Strings ------------------------------------------------------------------------------------------------------------

local function format_one(flags, verb, value)
  local number = tonumber(value)
  if number and find(verb, "[dicoxX]") then
    local whole = tointeger(truncated(number))
    if whole then return format("%" .. flags .. verb, whole) end
  elseif number and find(verb, "[eEfgG]") and number - number == 0 then -- neither infinite nor NaN
    return format("%" .. flags .. verb, number)
  elseif verb == "q" then
    return (gsub(format("%q", to_string(value)), "\n", "n"))
  end
  if flags == "" or not find(verb, "[sv]") then return to_string(value) end
  return format("%" .. gsub(flags, "^[+# 0]+", "") .. "s", to_string(value))
end

-- As in Go, no mismatch between verbs and arguments is an error.
function string.format(template, ...)
  local arguments, count, used = { ... }, select("#", ...), 0
  return (gsub(template, "%%([-+ #0-9.]*)([%a%%])", function(flags, verb)
    if verb == "%" then return "%" end
    used = used + 1
    if used > count then return "%!" .. verb .. "(MISSING)" end
    return format_one(flags, verb, arguments[used])
  end))
end

function string.sub(text, first, last) return (sub(text, truncated(first), truncated(last))) end
function string.rep(text, count, separator) return (rep(text, truncated(count), separator)) end
string.gfind, string.dump = string.gmatch, nil

-- Tables -------------------------------------------------------------------------------------------------------------

function table.getn(list)
  if type(list) ~= "table" then error("bad argument #1 to 'getn' (table expected, got " .. type(list) .. ")", 2) end
  return #list
end

function table.maxn(list)
  local highest = 0
  for key in next, list do
    if type(key) == "number" and key > highest then highest = key end
  end
  return highest
end

function table.concat(list, separator, first, last)
  if type(list) ~= "table" then return (concat(list)) end
  local texts = {}
  for index, item in next, list do texts[index] = text_if_float(item) end
  return (concat(texts, separator, truncated(first), truncated(last) or #list))
end

-- Go sorts up to twelve items by insertion, which keeps ties in order. Scripts come to rely on that.
function table.sort(list, less)
  if type(list) ~= "table" or #list > 12 or less == nil then
    sort(list, less)
    return
  end
  for placed = 2, #list do
    for index = placed, 2, -1 do
      if not less(list[index], list[index - 1]) then break end
      list[index], list[index - 1] = list[index - 1], list[index]
    end
  end
end

-- Lua's own order changes from one state to the next, and a status or its message must not.
local function ordered_pairs(subject)
  if type(subject) ~= "table" then
    error("bad argument #1 to 'pairs' (table expected, got " .. type(subject) .. ")", 2)
  end
  local keys, names, others = {}, {}, {}
  for key in next, subject do
    local kind = type(key)
    local group = kind == "number" and keys or kind == "string" and names or others
    group[#group + 1] = key
  end
  sort(keys)
  sort(names)
  for index = 1, #names do keys[#keys + 1] = names[index] end
  for index = 1, #others do keys[#keys + 1] = others[index] end
  local position = 0
  return function()
    while position < #keys do
      position = position + 1
      local key = keys[position]
      if subject[key] ~= nil then return key, subject[key] end
    end
  end, subject, nil
end

-- The environment ----------------------------------------------------------------------------------------------------

local env = {
  _VERSION = "Lua 5.1", actionParams = {},
  assert = assert, error = error, ipairs = ipairs, next = next, pairs = ordered_pairs, pcall = pcall,
  print = function() end, rawequal = rawequal, rawget = rawget, rawlen = rawlen, rawset = rawset, select = select,
  tonumber = to_number, tostring = to_string, type = type, unpack = unpack,
  math = math, string = string, table = table, os = { difftime = function(later, earlier) return later - earlier end },
}
env._G = env

local function in_python(module, name, ...)
  local _, results = pcall(call_module, module, name, ...)
  if type(results) ~= "table" then error(type(results) == "string" and results or "a module failed", 0) end
  return unpack(results, 1, results.n)
end

-- A script may well have a global of its own named now, so the clock does not read that.
local function now()
  return in_python("_G", "now")
end

function env.os.time(fields)
  if fields == nil then return now() end
  local copy = { year = -1, month = -1, day = -1 } -- as in gopher-lua, where a date that did not parse is long ago
  for name, value in next, fields do copy[name] = truncated(tonumber(value)) or copy[name] end
  return (time(copy))
end

function env.os.date(template, seconds)
  template = gsub(match(template or "%c", "^!*(.*)"), "%%c", "%%d %%b %%y %%H:%%M %%Z")
  return (date(template, truncated(seconds or now()))) -- the worker's time zone is UTC
end

-- A module's functions are in Python; asking for none in particular lists them.
local modules = { math = math, os = env.os, string = string, table = table }

function env.require(name)
  if modules[name] == nil then
    if name ~= "json" and name ~= "runes" and name ~= "sprig" and name ~= "strings" then
      error("module '" .. to_string(name) .. "' is not available: use json, runes, strings, sprig or os", 2)
    end
    local module = {}
    for _, function_name in ipairs(in_python(name)) do
      module[function_name] = function(...) return in_python(name, function_name, ...) end
    end
    modules[name] = module
    if name == "sprig" then env.sprig = module end -- as in Sveltos
  end
  return modules[name]
end

local function define_getter(name, section)
  env[name] = function(...)
    if select("#", ...) ~= 2 then return nil, name .. " takes two arguments" end
    local subject, key = ...
    if type(subject) ~= "table" then
      error("bad argument #1 to '" .. name .. "' (table expected, got " .. type(subject) .. ")", 2)
    end
    if section then subject = type(subject.metadata) == "table" and subject.metadata[section] end
    if type(subject) ~= "table" then return nil end
    return subject[key]
  end
end

define_getter("getLabel", "labels")
define_getter("getAnnotation", "annotations")
define_getter("getResource")
function env.base64Encode(...) return in_python("_G", "base64Encode", ...) end
function env.base64Decode(...) return in_python("_G", "base64Decode", ...) end

return env, as_text, as_divisor
