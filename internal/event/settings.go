package event

import "encoding/json"

// sharedSettings is Settings without its methods.
type sharedSettings Settings

// MarshalJSON puts the projections' own settings among the shared ones.
func (s Settings) MarshalJSON() ([]byte, error) {
	shared, err := json.Marshal(sharedSettings(s))
	if err != nil || len(s.Own) == 0 {
		return shared, err
	}
	own, err := json.Marshal(s.Own)
	return append(append(shared[:len(shared)-1], ','), own[1:]...), err
}

// UnmarshalJSON takes every string for a projection's own setting: no shared setting is one.
func (s *Settings) UnmarshalJSON(data []byte) error {
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	s.Own = nil
	for key, value := range fields {
		if text, isText := value.(string); isText {
			if s.Own == nil {
				s.Own = map[string]string{}
			}
			s.Own[key] = text
		}
	}
	return json.Unmarshal(data, (*sharedSettings)(s))
}
